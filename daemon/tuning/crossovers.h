/* Where `auto` uses each variant on one device, from kernels/crossovers.yaml. Any thread. */
#pragma once

#include "daemon/runtime/op.h"

#define MAX_CROSSOVERS 64

struct crossovers {
    const struct device *device;
    int count;
    struct crossover {
        const struct variant *variant;
        char *condition;
    } list[MAX_CROSSOVERS];
};

int crossovers_init(struct crossovers *crossovers, const struct device *device,
                    struct gc_error *err);
void crossovers_fini(struct crossovers *crossovers);

/* Whether the variant can run the plan, and its condition holds. */
bool crossovers_prefer(const struct crossovers *crossovers, const struct plan *plan,
                       const struct variant *variant);

/* For a key of the shipped data: what follows its first word, or NULL if that names another kind of
 * device. */
const char *key_for_device(const char *key, const struct device *device);
