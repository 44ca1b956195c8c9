#include "proto/methods.h"

#include "proto/unpack.h"

#define FIELDS(...) ((const struct gc_field[]){__VA_ARGS__, {0}})
#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

static const struct gc_field no_fields[] = {{0}};
static const char *const no_outputs[] = {NULL};

const char *const gc_metric_names[] = {"sqeuclidean", "euclidean", "cosine", "dot",
                                       "manhattan",   "chebyshev", NULL};
const char *const gc_operator_names[] = {"gradient",  "divergence", "curl",
                                         "laplacian", "partials",   NULL};
static const char *const reduce_ops[] = {"sum", "min", "max",   "argmin", "argmax", "mean",
                                         "var", "std", "count", "maxabs", "rms",    NULL};

const struct gc_field gc_job_fields[] = {
    GC_FIELD(MAP, gc_job_args, into, .help = "for each output, a name or a place in a region"),
    GC_FIELD(BOOL, gc_job_args, temporary,
             .help = "drop the resident arrays that it makes when this connection closes"),
    GC_FIELD(BOOL, gc_job_args, spill,
             .help = "leave a large output as a temporary array, to be fetched by shared memory"),
    GC_FIELD(WORD, gc_job_args, device, .help = "gpu, cpu or an id from devices"),
    GC_FIELD(WORD, gc_job_args, variant, .initial = "auto", .help = "the kernel strategy"),
    GC_FIELD(MAP, gc_job_args, knobs, .help = "launch parameters of the named variant"),
    GC_FIELD(INT, gc_job_args, timeout_ms, .min = 1, .max = INT32_MAX,
             .help = "give up after this long"),
    GC_FIELD(CHOICE, gc_job_args, priority, .names = NAMES("low", "normal", "high"),
             .initial = "normal", .help = "the job's place in the queue"),
    GC_FIELD(BOOL, gc_job_args, progress, .help = "report progress while the job runs"),
    GC_FIELD(BOOL, gc_job_args, dry_run, .help = "only check the request and describe its outputs"),
    GC_FIELD(BOOL, gc_job_args, await_ceilings,
             .help = "let the device be measured first, if it has not been"),
    {0},
};

#define METRIC_FIELD(args, usual)                                                                  \
    GC_FIELD(CHOICE, args, metric, .names = gc_metric_names, .initial = (usual),                   \
             .help = "how two rows are compared")

#define PERIOD_FIELD(args)                                                                         \
    GC_FIELD(REAL, args, period, .per_column = true,                                               \
             .help = "the sides of a periodic box; 0 leaves a column open")

#define DISTANCE_FIELDS                                                                            \
    GC_FIELD(ARRAY, gc_distance_args, points, .required = true, .help = "rows, [n, d]"),           \
        GC_FIELD(ARRAY, gc_distance_args, centroids, .required = true, .help = "rows, [k, d]"),    \
        METRIC_FIELD(gc_distance_args, "sqeuclidean")

const struct gc_method gc_method_distance = {
    .name = "distance",
    .help = "the distance from every point to every centroid",
    .fields = FIELDS(DISTANCE_FIELDS),
    .outputs = NAMES("distance"),
    .is_job = true,
};

const struct gc_method gc_method_nearest = {
    .name = "nearest",
    .help = "each point's nearest centroid, exactly",
    .fields = FIELDS(DISTANCE_FIELDS, PERIOD_FIELD(gc_distance_args)),
    .outputs = NAMES("index", "distance"),
    .is_job = true,
};

#define SET_FIELDS                                                                                 \
    GC_FIELD(ARRAY, gc_knn_args, queries, .required = true, .help = "rows, [q, d]"),               \
        GC_FIELD(ARRAY, gc_knn_args, points, .required = true, .help = "rows to search, [n, d]")

#define FILTER_FIELDS                                                                              \
    GC_FIELD(BOOL, gc_knn_args, exclude_self, .help = "query i does not get point i"),             \
        GC_FIELD(INT, gc_knn_args, self_offset, .max = GC_MAX_ELEMENTS, .initial = "0",            \
                 .help = "under exclude_self, query i is this point plus i"),                      \
        GC_FIELD(ARRAY, gc_knn_args, mask, .help = "[n], true for the points that may be found"),  \
        GC_FIELD(ARRAY, gc_knn_args, exclude,                                                      \
                 .help = "the numbers of points that may not be found")

const struct gc_method gc_method_knn = {
    .name = "knn",
    .help = "each query's k nearest points, exactly",
    .fields =
        FIELDS(SET_FIELDS,
               GC_FIELD(INT, gc_knn_args, k, .required = true, .min = 1, .max = INT64_MAX,
                        .help = "how many neighbours"),
               METRIC_FIELD(gc_knn_args, "sqeuclidean"), FILTER_FIELDS, PERIOD_FIELD(gc_knn_args)),
    .outputs = NAMES("index", "distance"),
    .is_job = true,
};

const struct gc_method gc_method_radius = {
    .name = "radius",
    .help = "every point within a distance of each query, exactly",
    .fields = FIELDS(SET_FIELDS,
                     GC_FIELD(REAL, gc_knn_args, radius, .required = true, .any_sign = true,
                              .help = "the greatest distance; under dot, the least product"),
                     METRIC_FIELD(gc_knn_args, "euclidean"),
                     GC_FIELD(BOOL, gc_knn_args, count_only, .help = "give the offsets alone"),
                     FILTER_FIELDS, PERIOD_FIELD(gc_knn_args)),
    .outputs = NAMES("offsets", "index", "distance"),
    .is_job = true,
};

const struct gc_method gc_method_dbscan = {
    .name = "dbscan",
    .help = "clusters of points that lie densely, and the noise between them",
    .fields = FIELDS(
        GC_FIELD(ARRAY, gc_dbscan_args, points, .required = true, .help = "rows, [n, d]"),
        GC_FIELD(REAL, gc_dbscan_args, eps, .required = true,
                 .help = "the greatest distance between neighbours"),
        GC_FIELD(INT, gc_dbscan_args, min_samples, .min = 1, .max = INT64_MAX, .initial = "5",
                 .help = "a core point has this many neighbours, itself included"),
        METRIC_FIELD(gc_dbscan_args, "euclidean"), PERIOD_FIELD(gc_dbscan_args)),
    .outputs = NAMES("labels", "core", "clusters"),
    .is_job = true,
};

#define KMEANS_METRIC_FIELD(args)                                                                  \
    GC_FIELD(CHOICE, args, metric, .names = gc_metric_names, .initial = "sqeuclidean",             \
             .help = "sqeuclidean, or cosine for spherical k-means")

const struct gc_method gc_method_kmeans = {
    .name = "kmeans",
    .help = "k-means clustering, the same every time",
    .fields = FIELDS(
        GC_FIELD(ARRAY, gc_kmeans_args, points, .required = true,
                 .help = "rows, [n, d]; or [b, n, d] for b problems"),
        GC_FIELD(INT, gc_kmeans_args, k, .min = 1, .max = INT64_MAX, .help = "how many clusters"),
        GC_FIELD(ARRAY, gc_kmeans_args, init, .help = "the first centroids, in place of seeding"),
        GC_FIELD(ARRAY, gc_kmeans_args, weights, .help = "one for each point"),
        GC_FIELD(INT, gc_kmeans_args, n_init, .min = 1, .max = INT32_MAX,
                 .help = "how many starts, of which the best is kept (10; 1 with init)"),
        GC_FIELD(INT, gc_kmeans_args, max_iter, .min = 1, .max = INT32_MAX, .initial = "300",
                 .help = "the most iterations of a start"),
        GC_FIELD(REAL, gc_kmeans_args, tol, .initial = "1e-4",
                 .help = "stop at moves this small, relative to the variance"),
        GC_FIELD(INT, gc_kmeans_args, seed, .max = INT64_MAX, .initial = "0",
                 .help = "for the seeding"),
        GC_FIELD(CHOICE, gc_kmeans_args, seeding, .names = NAMES("kmeans++", "random"),
                 .initial = "kmeans++", .help = "how the first centroids are drawn"),
        KMEANS_METRIC_FIELD(gc_kmeans_args)),
    .outputs = NAMES("centroids", "labels", "counts", "inertia", "iterations", "converged"),
    .is_job = true,
};

const struct gc_method gc_method_cluster_sums = {
    .name = "cluster_sums",
    .help = "the sums of the points nearest each centroid, for k-means across machines",
    .fields = FIELDS(
        GC_FIELD(ARRAY, gc_cluster_sums_args, points, .required = true, .help = "rows, [n, d]"),
        GC_FIELD(ARRAY, gc_cluster_sums_args, centroids, .required = true, .help = "rows, [k, d]"),
        GC_FIELD(ARRAY, gc_cluster_sums_args, weights, .help = "one for each point"),
        KMEANS_METRIC_FIELD(gc_cluster_sums_args)),
    .outputs = NAMES("sums", "weights", "inertia"),
    .is_job = true,
};

const struct gc_method gc_method_reduce = {
    .name = "reduce",
    .help = "sums, extremes and moments, in one read of the data",
    .fields = FIELDS(
        GC_FIELD(ARRAY, gc_reduce_args, input, .required = true, .help = "the values to combine"),
        GC_FIELD(FLAGS, gc_reduce_args, ops, .required = true, .names = reduce_ops,
                 .help = "what to compute"),
        GC_FIELD(INT, gc_reduce_args, axis, .or_list = true, .min = -INT32_MAX, .max = INT32_MAX,
                 .help = "the axes to reduce (0 gives a value per column); all without it"),
        GC_FIELD(INT, gc_reduce_args, ddof, .max = INT64_MAX, .initial = "0",
                 .help = "var and std divide by the count less this"),
        GC_FIELD(BOOL, gc_reduce_args, skip_nan, .help = "leave NaNs out")),
    .outputs = reduce_ops,
    .is_job = true,
};

const struct gc_method gc_method_reblock = {
    .name = "reblock",
    .help = "cut a 3D grid into bricks, or join bricks into a row-major grid",
    .fields = FIELDS(GC_FIELD(ARRAY, gc_reblock_args, input, .required = true,
                              .help = "[..., nx, ny, nz], or bricks"),
                     GC_FIELD(INT, gc_reblock_args, block, .per_axis = true, .min = 1,
                              .max = INT32_MAX, .help = "a brick's size; row-major without it")),
    .outputs = NAMES("output"),
    .is_job = true,
};

#define DERIVATIVE_FIELDS(args)                                                                    \
    GC_FIELD(INT, args, order, .min = -INT32_MAX, .max = INT32_MAX, .initial = "2",                \
             .help = "of accuracy: 2, 4, 6 or 8"),                                                 \
        GC_FIELD(REAL, args, spacing, .per_axis = true, .any_sign = true, .initial = "1",          \
                 .help = "the distance between neighbouring points"),                              \
        GC_FIELD(CHOICE, args, boundary, .per_axis = true,                                         \
                 .names = NAMES("one_sided", "periodic", "zero", "mirror"),                        \
                 .initial = "one_sided", .help = "what happens at the edges")

const struct gc_method gc_method_stencil = {
    .name = "stencil",
    .help = "finite differences on a 3D field, row-major or in bricks",
    .fields = FIELDS(GC_FIELD(ARRAY, gc_stencil_args, input, .required = true,
                              .help = "[nx, ny, nz] or [3, nx, ny, nz], or bricks of one"),
                     GC_FIELD(CHOICE, gc_stencil_args, op, .required = true,
                              .names = gc_operator_names, .help = "the operator"),
                     DERIVATIVE_FIELDS(gc_stencil_args)),
    .outputs = NAMES("output"),
    .is_job = true,
};

const struct gc_method gc_method_eval = {
    .name = "eval",
    .help = "expressions as in NumPy, with derivatives, fused and repeated",
    .fields =
        FIELDS(GC_FIELD(TEXT, gc_eval_args, expression, .required = true,
                        .help = "statements, parted by ; or a new line"),
               GC_FIELD(MAP, gc_eval_args, inputs, .help = "an array or a number for each name"),
               GC_FIELD(INT, gc_eval_args, steps, .min = 1, .max = INT32_MAX, .initial = "1",
                        .help = "times to run them; an input that is assigned carries over"),
               DERIVATIVE_FIELDS(gc_eval_args)),
    .outputs = NAMES("output"), /* of a bare expression */
    .is_job = true,
};

#define BENCHMARK_FIELDS                                                                           \
    GC_FIELD(WORD, gc_benchmark_args, method, .required = true, .help = "the job to run"),         \
        GC_FIELD(MAP, gc_benchmark_args, args, .required = true, .help = "that job's arguments"),  \
        GC_FIELD(INT, gc_benchmark_args, runs, .min = 1, .max = GC_MAX_RUNS, .initial = "15",      \
                 .help = "timed runs of each")

const struct gc_method gc_method_compare = {
    .name = "compare",
    .help = "time and check every variant of a job, on your data",
    .fields =
        FIELDS(BENCHMARK_FIELDS,
               GC_FIELD(TEXT, gc_benchmark_args, variants,
                        .help = "only these, with commas between, and the one that auto picks")),
    .outputs = no_outputs,
    .is_job = true,
    .is_benchmark = true,
};

const struct gc_method gc_method_tune = {
    .name = "tune",
    .help = "find and remember the best launch parameters for jobs of this shape",
    .fields = FIELDS(BENCHMARK_FIELDS, GC_FIELD(INT, gc_benchmark_args, budget_ms, .min = 1,
                                                .max = INT32_MAX, .initial = "10000",
                                                .help = "start no new candidate after this long")),
    .outputs = no_outputs,
    .is_job = true,
    .is_benchmark = true,
    .for_operators = true,
};

const struct gc_method gc_method_check = {
    .name = "check",
    .help = "run every variant's known-answer check on a device",
    .fields = no_fields,
    .outputs = no_outputs,
    .is_job = true,
};

const struct gc_method gc_method_put = {
    .name = "put",
    .help = "make an array resident under a name",
    .fields = FIELDS(
        GC_FIELD(NAME, gc_put_args, name, .required = true, .help = "what to call it"),
        GC_FIELD(ARRAY, gc_put_args, array, .required = true, .help = "the array to copy"),
        GC_FIELD(BOOL, gc_put_args, keep, .is_tristate = true,
                 .help = "also store it on disk; a kept name stays kept unless this is false"),
        GC_FIELD(BOOL, gc_put_args, shared, .help = "let other users read it, as user:name")),
    .outputs = no_outputs,
    .is_job = true,
};

const struct gc_method gc_method_append = {
    .name = "append",
    .help = "add rows to a resident array",
    .fields =
        FIELDS(GC_FIELD(ARRAY, gc_append_args, name, .required = true, .help = "the array's name"),
               GC_FIELD(ARRAY, gc_append_args, array, .required = true,
                        .help = "the rows to add, of its dtype and trailing shape")),
    .outputs = no_outputs,
    .is_job = true,
};

const struct gc_method gc_method_get = {
    .name = "get",
    .help = "fetch a resident array",
    .fields =
        FIELDS(GC_FIELD(ARRAY, gc_get_args, name, .required = true, .help = "the array's name")),
    .outputs = NAMES("array"),
    .is_job = true,
};

const struct gc_method gc_method_drop = {
    .name = "drop",
    .help = "forget a resident array",
    .fields =
        FIELDS(GC_FIELD(NAME, gc_drop_args, name, .required = true, .help = "the array's name")),
    .outputs = no_outputs,
};

const struct gc_method gc_method_attach = {
    .name = "attach",
    .help = "make a region of the sealed memfd or the GPU memory that comes with this request",
    .fields = FIELDS(
        GC_FIELD(WORD, gc_attach_args, device, .help = "for GPU memory: its device's id"),
        GC_FIELD(INT, gc_attach_args, size, .min = 1, .max = INT64_MAX / 2,
                 .help = "the bytes of GPU memory; or with no descriptor, those to set aside")),
    .outputs = no_outputs,
    .per_connection = true,
};

#define REGION_FIELD                                                                               \
    GC_FIELD(INT, gc_region_args, region, .required = true, .max = INT64_MAX,                      \
             .help = "what attach returned")
#define OFFSET_FIELD                                                                               \
    GC_FIELD(INT, gc_region_args, offset, .initial = "0", .max = INT64_MAX, .help = "in bytes")

const struct gc_method gc_method_detach = {
    .name = "detach",
    .help = "let go of a region",
    .fields = FIELDS(REGION_FIELD),
    .outputs = no_outputs,
    .per_connection = true,
};

const struct gc_method gc_method_write = {
    .name = "write",
    .help = "set a piece of a region",
    .fields =
        FIELDS(REGION_FIELD, OFFSET_FIELD,
               GC_FIELD(BYTES, gc_region_args, data, .required = true, .help = "up to 4 MiB")),
    .outputs = no_outputs,
    .per_connection = true,
};

const struct gc_method gc_method_read = {
    .name = "read",
    .help = "fetch a piece of a region",
    .fields = FIELDS(REGION_FIELD, OFFSET_FIELD,
                     GC_FIELD(INT, gc_region_args, size, .required = true,
                              .max = GC_MAX_PIECE_BYTES, .help = "in bytes")),
    .outputs = no_outputs,
    .per_connection = true,
};

const struct gc_method gc_method_cancel = {
    .name = "cancel",
    .help = "stop a request of this connection",
    .fields = FIELDS(GC_FIELD(INT, gc_cancel_args, id, .required = true, .max = INT64_MAX,
                              .help = "the request's id")),
    .outputs = no_outputs,
    .per_connection = true,
};

#define BARE_METHOD(word, text, ...)                                                               \
    const struct gc_method gc_method_##word = {                                                    \
        .name = #word, .help = (text), .fields = no_fields, .outputs = no_outputs, __VA_ARGS__}

BARE_METHOD(list, "the resident arrays");
BARE_METHOD(hello, "the daemon's protocol and version");
BARE_METHOD(describe, "every method, with its arguments, outputs and variants");
BARE_METHOD(devices, "the OpenCL devices, and the variants set aside on each");
BARE_METHOD(stats, "queues, memory, caches and latencies");
BARE_METHOD(shutdown, "finish the jobs under way, then exit", .for_operators = true);

const struct gc_method *const gc_methods[] = {
    &gc_method_distance,     &gc_method_nearest,  &gc_method_knn,
    &gc_method_radius,       &gc_method_dbscan,   &gc_method_kmeans,
    &gc_method_cluster_sums, &gc_method_reduce,   &gc_method_reblock,
    &gc_method_stencil,      &gc_method_eval,     &gc_method_compare,
    &gc_method_tune,         &gc_method_check,    &gc_method_put,
    &gc_method_append,       &gc_method_get,      &gc_method_drop,
    &gc_method_list,         &gc_method_attach,   &gc_method_detach,
    &gc_method_write,        &gc_method_read,     &gc_method_cancel,
    &gc_method_hello,        &gc_method_describe, &gc_method_devices,
    &gc_method_stats,        &gc_method_shutdown, NULL,
};
_Static_assert(COUNT_OF(gc_methods) == GC_METHOD_COUNT + 1, "GC_METHOD_COUNT is out of date");

const struct gc_method *gc_method_find(const char *name)
{
    for (const struct gc_method *const *method = gc_methods; *method; method++)
        if (strcmp((*method)->name, name) == 0)
            return *method;
    return NULL;
}

static int refuse_argument(const struct gc_method *method, const msgpack_object *key,
                           struct gc_error *err)
{
    gc_error_set(err, GC_ERR_INVALID, "%s has no argument '%.*s'", method->name, GC_QUOTED(key));
    for (const struct gc_field *field = method->fields; field->name; field++)
        gc_append(err->message, sizeof err->message, "%s %s",
                  field == method->fields ? "; it takes" : ",", field->name);
    return GC_ERR_INVALID;
}

int gc_method_decode(const struct gc_method *method, const msgpack_object *map, union gc_args *args,
                     struct gc_job_args *job, struct gc_error *err)
{
    const struct gc_field *common = method->is_job ? gc_job_fields : no_fields;
    if (map && gc_expect_map(map, err) < 0)
        return gc_error_prefix(err, "arguments");
    for (uint32_t i = 0; map && i < map->via.map.size; i++) {
        const msgpack_object *key = &map->via.map.ptr[i].key;
        if (!gc_field_find(method->fields, key) && !gc_field_find(common, key))
            return refuse_argument(method, key, err);
    }
    int rc = gc_fields_decode(method->fields, map, args, err);
    if (rc == 0 && method == &gc_method_eval)
        rc = gc_eval_decode(&args->eval, err);
    return rc < 0 ? rc : gc_fields_decode(common, map, job, err);
}

int gc_method_inputs(const struct gc_method *method, union gc_args *args,
                     struct gc_input inputs[GC_MAX_INPUTS])
{
    int count = 0;
    for (; method == &gc_method_eval && count < args->eval.array_count; count++)
        inputs[count] = (struct gc_input){args->eval.array_names[count], &args->eval.arrays[count]};
    for (const struct gc_field *field = method->fields; field->name; field++)
        if (field->type == GC_FIELD_ARRAY)
            inputs[count++] =
                (struct gc_input){field->name, (struct gc_array *)((char *)args + field->offset)};
    return count;
}

struct gc_output_names gc_method_outputs(const struct gc_method *method, const union gc_args *args)
{
    struct gc_output_names names = {0};
    const bool is_eval = method == &gc_method_eval;
    for (int i = 0;
         i < GC_MAX_OUTPUTS && (is_eval ? *args->eval.outputs[i] : method->outputs[i] != NULL); i++)
        names.list[i] = is_eval ? args->eval.outputs[i] : method->outputs[i];
    return names;
}
