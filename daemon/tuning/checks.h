/* What the self-tests have found of each variant on one device. Any thread. */
#pragma once

#include "daemon/device/device.h"
#include "daemon/runtime/op.h"

struct check {
    const struct variant *variant;
    enum check_status { CHECK_OK, CHECK_UNSUPPORTED, CHECK_FAILED } status;
    char reason[400];
    const struct op *op; /* these two are set by checks_add */
    struct check *next;
};

extern const char *const check_status_names[];

struct checks {
    struct check *_Atomic newest; /* the list only grows, at the front, so it needs no lock */
};

void checks_fini(struct checks *checks);

/* The variant's latest, or NULL. */
const struct check *checks_find(const struct checks *checks, const struct op *op,
                                const struct variant *variant);

/* A variant that has been set aside stays so, whatever it passes later. */
void checks_add(struct checks *checks, const struct device *device, const struct op *op,
                const struct check *check);

/* Adds the member `checks`, with every variant's latest. */
void checks_pack(const struct checks *checks, struct gc_pack *pack);
