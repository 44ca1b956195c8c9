/* The most that a device can do, measured once and remembered. */
#pragma once

#include "daemon/ops/run.h"
#include "daemon/profile/record.h"

#include <stdatomic.h>

/* Reads are timed on this many sizes, doubling from the least, to see the caches. */
#define READ_SIZES 13
#define LEAST_READ_BYTES (256 * KIB)

/* In GB/s, GFLOP/s and microseconds. A copy counts its reads and its writes. */
enum ceiling {
    CEILING_LAUNCH,
    CEILING_FLOAT32,
    CEILING_FLOAT64, /* 0 where there is none, as for the next two */
    CEILING_TENSOR,
    CEILING_FLOAT64_TENSOR,
    CEILING_UPLOAD,
    CEILING_COPY,
    CEILING_READ,
    CEILING_NAMED_COUNT,
    CEILING_COUNT = CEILING_NAMED_COUNT + READ_SIZES,
};
extern const char *const ceiling_names[CEILING_NAMED_COUNT];

struct ceilings {
    atomic_bool known; /* any thread may read the values once this is true */
    double values[CEILING_COUNT];
    int measured;
    struct record record;
};

/* Loads them if they were measured before. */
void ceilings_init(struct ceilings *ceilings, const struct device *device, const char *cache_dir);

/* Goes on measuring until they are known, or the run fails. Its between_steps is called around
 * every launch, and must fail if anything else has used the machine. */
void ceilings_measure(struct ceilings *ceilings, struct run *run);
