/* Every method, and the struct that its arguments decode into. */
#pragma once

#include "proto/field.h"

#define GC_MAX_INPUTS 12
#define GC_MAX_NUMBERS 32 /* among the inputs of eval */
#define GC_MAX_OUTPUTS 11
#define GC_MAX_RUNS 1000

enum gc_priority { GC_LOW, GC_NORMAL, GC_HIGH };

/* What every job takes besides its own arguments. */
struct gc_job_args {
    const msgpack_object *into, *knobs;
    int64_t timeout_ms, priority;
    char device[GC_WORD_SIZE], variant[GC_WORD_SIZE];
    bool temporary, spill, progress, dry_run, await_ceilings;
};

enum gc_metric { GC_SQEUCLIDEAN, GC_EUCLIDEAN, GC_COSINE, GC_DOT, GC_MANHATTAN, GC_CHEBYSHEV };

struct gc_distance_args {
    struct gc_array points, centroids;
    int64_t metric;
    struct gc_per_column period; /* for nearest alone */
};

struct gc_knn_args {
    struct gc_array queries, points, mask, exclude;
    int64_t k, metric, self_offset;
    double radius;
    bool exclude_self, count_only;
    struct gc_per_column period;
};

struct gc_dbscan_args {
    struct gc_array points;
    int64_t min_samples, metric;
    double eps;
    struct gc_per_column period;
};

enum gc_seeding { GC_SEED_GREEDILY, GC_SEED_RANDOMLY };

struct gc_kmeans_args {
    struct gc_array points, init, weights;
    int64_t k, n_init, max_iter, seed, metric, seeding;
    double tol;
};

struct gc_cluster_sums_args {
    struct gc_array points, centroids, weights;
    int64_t metric;
};

enum gc_reduce_op {
    GC_SUM,
    GC_MIN,
    GC_MAX,
    GC_ARGMIN,
    GC_ARGMAX,
    GC_MEAN,
    GC_VAR,
    GC_STD,
    GC_COUNT,
    GC_MAXABS,
    GC_RMS,
    GC_REDUCE_OP_COUNT,
};

struct gc_reduce_args {
    struct gc_array input;
    uint64_t ops;
    int64_t ddof, axis;
    struct gc_integers axes;
    bool skip_nan;
};

struct gc_reblock_args {
    struct gc_array input;
    int64_t block[3];
};

enum gc_operator { GC_GRADIENT, GC_DIVERGENCE, GC_CURL, GC_LAPLACIAN, GC_PARTIALS };
enum gc_boundary { GC_ONE_SIDED, GC_PERIODIC, GC_ZERO, GC_MIRROR };

struct gc_stencil_args {
    struct gc_array input;
    int64_t op, order, boundary[3];
    double spacing[3];
};

struct gc_eval_args {
    struct gc_span expression;
    const msgpack_object *inputs;
    int64_t steps, order, boundary[3];
    double spacing[3];

    /* From the first two. */
    int array_count, number_count;
    struct gc_array arrays[GC_MAX_INPUTS];
    char array_names[GC_MAX_INPUTS][GC_WORD_SIZE];
    struct gc_number {
        char name[GC_WORD_SIZE];
        enum gc_dtype dtype; /* bool, or one of 64 bits */
        uint64_t bits;
    } numbers[GC_MAX_NUMBERS];
    char outputs[GC_MAX_OUTPUTS][GC_WORD_SIZE]; /* the rest are empty */
};

struct gc_put_args {
    char name[GC_NAME_SIZE];
    struct gc_array array;
    enum gc_tristate keep;
    bool shared;
};

struct gc_append_args {
    struct gc_array name, array;
};

/* For compare and tune. */
struct gc_benchmark_args {
    char method[GC_WORD_SIZE];
    const msgpack_object *args;
    struct gc_span variants;
    int64_t runs, budget_ms;
};

struct gc_get_args {
    struct gc_array name;
};

struct gc_drop_args {
    char name[GC_NAME_SIZE];
};

struct gc_attach_args {
    char device[GC_WORD_SIZE];
    int64_t size;
};

#define GC_MAX_PIECE_BYTES (4 << 20) /* of a region, in one message */

/* Of detach, write and read. */
struct gc_region_args {
    int64_t region, offset, size;
    struct gc_span data;
};

struct gc_cancel_args {
    int64_t id;
};

union gc_args {
    struct gc_distance_args distance; /* and nearest */
    struct gc_knn_args knn;           /* and radius */
    struct gc_dbscan_args dbscan;
    struct gc_kmeans_args kmeans;
    struct gc_cluster_sums_args cluster_sums;
    struct gc_reduce_args reduce;
    struct gc_reblock_args reblock;
    struct gc_stencil_args stencil;
    struct gc_eval_args eval;
    struct gc_put_args put;
    struct gc_append_args append;
    struct gc_benchmark_args benchmark;
    struct gc_get_args get;
    struct gc_drop_args drop;
    struct gc_attach_args attach;
    struct gc_region_args region;
    struct gc_cancel_args cancel;
};

struct gc_method {
    const char *name, *help;
    const struct gc_field *fields;
    const char *const *outputs; /* the arrays that it can give; ends with NULL */
    bool is_job;                /* runs on a device, and takes gc_job_fields too */
    bool is_benchmark;          /* its arguments name another job, and hold that one's */
    bool for_operators;         /* root and the daemon's own user */
    bool per_connection;        /* means nothing to a client that makes one request */
};

extern const struct gc_method gc_method_distance, gc_method_nearest, gc_method_knn,
    gc_method_radius, gc_method_dbscan, gc_method_kmeans, gc_method_cluster_sums, gc_method_reduce,
    gc_method_reblock, gc_method_stencil, gc_method_eval, gc_method_put, gc_method_append,
    gc_method_get, gc_method_drop, gc_method_list, gc_method_attach, gc_method_detach,
    gc_method_write, gc_method_read, gc_method_cancel, gc_method_hello, gc_method_describe,
    gc_method_devices, gc_method_shutdown, gc_method_compare, gc_method_tune, gc_method_check,
    gc_method_stats;

#define GC_METHOD_COUNT 29
extern const struct gc_method *const gc_methods[]; /* ends with NULL */
extern const struct gc_field gc_job_fields[];
extern const char *const gc_metric_names[], *const gc_operator_names[];

const struct gc_method *gc_method_find(const char *name);

/* Decodes a map of arguments, or NULL for none, into two zeroed structs. */
int gc_method_decode(const struct gc_method *method, const msgpack_object *map, union gc_args *args,
                     struct gc_job_args *job, struct gc_error *err);

/* Finds the array arguments, given or not, in the table's order, and returns their number. */
struct gc_input {
    const char *name;
    struct gc_array *array;
};
int gc_method_inputs(const struct gc_method *method, union gc_args *args,
                     struct gc_input inputs[GC_MAX_INPUTS]);

/* The names of a request's outputs, which end with NULL. Those of eval point into `args`. */
struct gc_output_names {
    const char *list[GC_MAX_OUTPUTS + 1];
};
struct gc_output_names gc_method_outputs(const struct gc_method *method, const union gc_args *args);

int gc_eval_outputs(struct gc_span expression, char outputs[GC_MAX_OUTPUTS][GC_WORD_SIZE],
                    struct gc_error *err);
int gc_eval_decode(struct gc_eval_args *args, struct gc_error *err);
