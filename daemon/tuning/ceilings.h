/* The most that a device can do, measured once and remembered. */
#pragma once

#include "daemon/runtime/run.h"
#include "daemon/tuning/record.h"

#include <stdatomic.h>

/* Reads are timed on this many sizes, doubling from the least, to see the caches. */
#define READ_SIZES 13
#define LEAST_READ_BYTES (256 * KIB)

/* In GB/s, GFLOP/s and microseconds. A copy counts its reads and its writes. */
enum ceiling {
    CEILING_LAUNCH,
    CEILING_FLOAT32,
    CEILING_INT8,
    CEILING_FLOAT64, /* 0 where there is none, as for the next three */
    CEILING_TENSOR,
    CEILING_INT8_TENSOR,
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

struct meter {
    struct run run;
    /* Called after every sample, with the device idle. It waits for a quiet moment, or stops the
     * run by failing. Returns false if other work has spoilt the sample. */
    bool (*between_samples)(void *context, struct gc_error *err);
    void *context;
};

/* Goes on measuring until they are known, or the run fails. */
void ceilings_measure(struct ceilings *ceilings, struct meter *meter);
