/* The launch parameters that suit one device: those that `tune` found for a class of shapes, over
 * those shipped in defaults.yaml, over each knob's first value. Any thread. */
#pragma once

#include "daemon/tuning/crossovers.h"
#include "daemon/tuning/record.h"

#include <pthread.h>

#define TUNING_TEXT_SIZE 120

struct tuned {
    char key[TUNING_TEXT_SIZE], knobs[TUNING_TEXT_SIZE];
};

struct tuning {
    pthread_mutex_t lock, saving;
    struct tuned_list {
        size_t count;
        struct tuned *items;
    } shipped, found;
    struct record record;
    struct crossovers crossovers;
};

int tuning_init(struct tuning *tuning, const struct device *device, const char *state_dir,
                struct gc_error *err);
void tuning_fini(struct tuning *tuning);

void tuning_knobs(struct tuning *tuning, const struct plan *plan, const struct variant *variant,
                  uint64_t knobs[MAX_KNOBS]);

/* They apply from now on, even if saving them fails. It waits for the disk. */
int tuning_keep(struct tuning *tuning, const struct plan *plan, const struct variant *variant,
                const uint64_t knobs[MAX_KNOBS], struct gc_error *err);
