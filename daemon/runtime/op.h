/* An op is a method that runs on a device: a check of its arguments, rival ways to compute it, and
 * a self-test that each of those must pass. */
#pragma once

#include "daemon/device/device.h"
#include "daemon/tuning/test_case.h"

#define MAX_VARIANTS 12
#define MAX_FEATURES 8
#define MAX_KNOBS 6
#define MAX_KNOB_VALUES 8

/* What an op has worked out from the shapes alone. */
struct plan {
    const struct op *op;
    const union gc_args *args; /* every array's layout is known by now */
    struct {
        bool made;
        bool is_sized_later; /* by the run; until then it has one axis, of length 0 */
        struct gc_layout layout;
    } outputs[GC_MAX_OUTPUTS]; /* in the order of the method's outputs */
    double bytes, flops;       /* the least traffic and arithmetic that the answer takes */
    double product_flops;      /* the same, for a variant that makes it a matrix product */
    bool repeats;         /* those two are for one pass, and the data decides how many it takes */
    double likely_passes; /* if it repeats */
    char flavour[32];     /* what, besides shapes, decides which knobs are best */
    unsigned streamable;  /* a bit for each input that the op can take in pieces */
    uint64_t most_shared_rows; /* if not 0, waiting jobs may join up to this many of the first
                                  input's rows */
    bool needs_fp64;           /* so it is not for a device without */
    bool adds_in_fp64;         /* which such a device does in integers */
    bool writes_once; /* its kernels seldom come back to a cell of an output, so a small one may lie
                         in host memory */
    bool passes_through; /* the first output is the first input, and nothing runs */
    bool extends; /* the first output begins with the first input, and has it already as the op runs
                   */
};

/* A launch parameter. Any listed value gives a right answer; the first is the default. */
struct knob {
    const char *name;
    uint64_t values[MAX_KNOB_VALUES];
};

/* Which ceiling its arithmetic is under. */
enum arithmetic {
    IN_JOBS_TYPE,
    IN_FLOAT32,
    IN_INT8,
    ON_TENSOR_CORES,
    ON_INT8_TENSOR_CORES,
    ON_FLOAT64_TENSOR_CORES
};

struct run;
struct call;

/* What the runtime knows of a variant. A family's own type of variant begins with this, and adds
 * the functions that the family calls. kernels/crossovers.yaml says where `auto` picks it. */
struct variant {
    const char *name, *help;
    struct knob knobs[MAX_KNOBS];
    enum arithmetic arithmetic;

    uint64_t group_size, local_bytes; /* what it needs of a device */
    bool needs_fp64;
    /* Why else it cannot run, or NULL. */
    const char *(*unsupported)(const struct plan *plan, const struct device *device);
    const char *extension; /* something a driver may not have: failing to build it is no fault */
    void (*extra_check)(struct run *run); /* runs with each self-test, and refuses a wrong answer */
};

/* A number that a crossover may depend on. */
struct feature {
    const char *name;
    double value;
};

struct features {
    struct feature list[MAX_FEATURES];
};

/* Ops that have the same variants. */
struct family {
    const char *name;
    /* In order of preference, ending with NULL. Each trusts what the op's check accepted. */
    const struct variant *const *variants;
    struct features (*features)(const struct plan *plan); /* NULL if it has none */
};

struct op {
    const struct gc_method *method;
    const struct family *family;
    /* Loop thread. It sees shapes and sizes, never data. */
    int (*check)(struct plan *plan, struct gc_error *err);
    /* What it takes from run_scratch is its workspace: see call_workspace_bytes. */
    void (*run)(struct run *run, const struct call *call);
    const struct op_test *test; /* NULL if it has no kernels, or checks its own */
    struct search_shape (*search_shape)(const struct plan *plan); /* in the family of search */
    /* For plans with `most_shared_rows`: makes `all` ask for what `one` does too, as far as
     * arguments other than arrays go. False if it cannot, and then `all` is as it was. */
    bool (*join)(union gc_args *all, const union gc_args *one);
};

extern const struct op op_distance, op_nearest, op_knn, op_radius, op_dbscan, op_kmeans,
    op_cluster_sums, op_reduce, op_reblock, op_stencil, op_eval, op_put, op_append, op_get,
    op_check;
extern const struct op *const all_ops[]; /* ends with NULL */

/* NULL for a method that is not a job. */
const struct op *op_for(const struct gc_method *method);

/* NULL if it has none of that name. */
const struct variant *family_variant(const struct family *family, const char *name);

/* Declares a row-major output, and counts its bytes. */
void plan_output(struct plan *plan, int index, enum gc_dtype dtype, int ndim,
                 const uint64_t *shape);

/* Declares one whose length only the run finds out, and gives to call_size_output. */
void plan_output_later(struct plan *plan, int index, enum gc_dtype dtype);

uint64_t plan_output_bytes(const struct plan *plan);

/* Why the variant cannot run this plan on this device, or NULL. */
const char *variant_obstacle(const struct variant *variant, const struct plan *plan,
                             const struct device *device);

/* An `unsupported` for kernels that keep kilobytes in each work-item, which a GPU cannot
 * give thousands. */
const char *needs_cpu(const struct plan *plan, const struct device *device);

/* Overrides `values` with those in the map `given`, which may be NULL. */
int variant_knobs(const struct variant *variant, const msgpack_object *given,
                  uint64_t values[MAX_KNOBS], struct gc_error *err);
