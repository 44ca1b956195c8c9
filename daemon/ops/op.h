/* An op is a method that runs on a device: a check of its arguments, rival ways to compute it, and
 * small cases with known answers that each of those must get right before it is trusted. */
#pragma once

#include "daemon/device/device.h"
#include "proto/methods.h"

#define MAX_KNOBS 6
#define MAX_KNOB_VALUES 8

/* What an op has worked out from the shapes alone. */
struct plan {
    const union gc_args *args; /* every array's layout is known by now */
    struct {
        bool made;
        struct gc_layout layout;
    } outputs[GC_MAX_OUTPUTS]; /* in the order of the method's outputs */
    double bytes, flops;       /* the least traffic and arithmetic that the answer takes */
    double product_flops;      /* the same, for a variant that makes it a matrix product */
    bool repeats;        /* those two are for one pass, and the data decides how many it takes */
    uint64_t facts[6];   /* whatever else its variants need in order to say where they apply */
    char flavour[32];    /* what, besides shapes, decides which knobs suit it */
    unsigned streamable; /* a bit for each input that the op can take in pieces */
    bool packs_inputs;   /* its scratch is about as large as they are */
    uint64_t copy_bytes; /* of scratch that it must have, for a row-major copy of an input */
    bool may_copy;       /* with reblock's kernels, which must then have passed their probes too */
    bool needs_fp64;
    bool passes_through; /* the first output is the first input, and nothing runs */
};

/* A launch parameter. Any listed value gives a right answer; the first is the default. */
struct knob {
    const char *name;
    uint64_t values[MAX_KNOB_VALUES];
};

enum { AUTO_ON_GPU = 1, AUTO_ON_CPU = 2 };

/* Which ceiling its arithmetic is under. */
enum arithmetic { IN_JOBS_TYPE, IN_FLOAT32, ON_TENSOR_CORES, ON_FLOAT64_TENSOR_CORES };

struct run;

struct variant {
    const char *name, *help;
    void (*run)(struct run *run);
    const void *detail; /* for variants that share `run` */
    struct knob knobs[MAX_KNOBS];
    enum arithmetic arithmetic;

    unsigned automatic; /* the kinds of device on which `auto` may pick it */
    bool (*suits)(const struct plan *plan, const struct device *device); /* narrows `automatic` */

    uint64_t group_size, local_bytes; /* what it needs of a device */
    const char *(*lacks)(const struct plan *plan,
                         const struct device *device); /* why it can't run */
    const char *feature; /* something a driver may not have: failing to build it is no fault */
    void (*extra_check)(struct run *run); /* runs with the op's probes */
};

/* A small request, with inline inputs, and its answers as the host works them out. */
struct probe {
    union gc_args args;
    double *expected[GC_MAX_OUTPUTS]; /* row-major; NULL for an output that is not compared */
    double tolerance;                 /* relative to 1 + |expected| */
    void *memory;                     /* private to probe.c */
    size_t used_bytes;
};

struct op {
    const struct gc_method *method;
    /* Loop thread. It sees shapes and sizes, never data. */
    int (*check)(struct plan *plan, struct gc_error *err);
    /* In order of preference, ending with NULL. Each trusts what `check` accepted. */
    const struct variant *const *variants;
    /* Fills in case `index`, or returns false when there are no more. */
    bool (*make_probe)(int index, struct probe *probe);
    /* Its kernels write each cell of an output once and never read it, so that a small one may lie
     * in host memory. */
    bool writes_once;
};

extern const struct op op_distance, op_nearest, op_knn, op_kmeans, op_cluster_sums, op_reduce,
    op_reblock, op_stencil, op_put, op_get, op_check;
extern const struct op *const all_ops[]; /* ends with NULL */

/* NULL for a method that is not a job. */
const struct op *op_for(const struct gc_method *method);

/* Declares a row-major output, and counts its bytes. */
void plan_output(struct plan *plan, int index, enum gc_dtype dtype, int ndim,
                 const uint64_t *shape);

uint64_t plan_output_bytes(const struct plan *plan);

/* Why the variant cannot run this plan on this device, or NULL. */
const char *variant_obstacle(const struct variant *variant, const struct plan *plan,
                             const struct device *device);

/* A `lacks` for kernels that keep kilobytes in each work-item, which a GPU cannot
 * give thousands. */
const char *needs_cpu(const struct plan *plan, const struct device *device);

/* Overrides `values` with those in the map `given`, which may be NULL. */
int variant_knobs(const struct variant *variant, const msgpack_object *given,
                  uint64_t values[MAX_KNOBS], struct gc_error *err);
