/* nearest and knn: one search, or one for each pair of pieces. */
#include "daemon/ops/primitives/addressing.h"
#include "daemon/ops/primitives/exact.h"
#include "daemon/ops/primitives/transpose.h"
#include "daemon/ops/search/search.h"

#include <inttypes.h>

#define ITEM_GROUP 64
#define MOST_TRANSPOSED_BYTES (16 * MIB)

enum { IN_QUERIES, IN_BASE };
enum { OUT_INDEX, OUT_DISTANCE };

static void plan_search(struct plan *plan, const struct gc_layout *queries,
                        const struct gc_layout *base, uint64_t k, int ndim)
{
    const uint64_t shape[] = {queries->shape[0], k};
    search_plan(plan);
    plan->bytes = (double)(gc_layout_bytes(queries) + gc_layout_bytes(base));
    plan->streamable = 1U << IN_QUERIES | 1U << IN_BASE;
    plan_output(plan, OUT_INDEX, GC_INT64, ndim, shape);
    plan_output(plan, OUT_DISTANCE, rows_real_type(queries, base), ndim, shape);
}

static int nearest_check(struct plan *plan, struct gc_error *err)
{
    const struct gc_distance_args *args = &plan->args->distance;
    if (rows_check("points", &args->points.layout, "centroids", &args->centroids.layout, err) < 0)
        return err->code;
    if (args->centroids.layout.shape[0] == 0)
        return gc_fail(err, GC_ERR_INVALID, "centroids has no rows, so none is nearest");
    plan_search(plan, &args->points.layout, &args->centroids.layout, 1, 1);
    return 0;
}

static int knn_check(struct plan *plan, struct gc_error *err)
{
    const struct gc_knn_args *args = &plan->args->knn;
    if (rows_check("queries", &args->queries.layout, "points", &args->points.layout, err) < 0)
        return err->code;
    const uint64_t n = args->points.layout.shape[0];
    if ((uint64_t)args->k + args->exclude_self > n)
        return gc_fail(err, GC_ERR_INVALID,
                       "k is %" PRId64 ", but points has n = %" PRIu64 " rows%s", args->k, n,
                       args->exclude_self ? ", and exclude_self leaves one out" : "");
    plan_search(plan, &args->queries.layout, &args->points.layout, args->k, 2);
    return 0;
}

/* For each query, rows of the base and their float64 distances. */
struct list {
    struct buffer *index, *distance;
};

static struct list list_new(struct run *run, uint64_t cells, struct buffer *index)
{
    return (struct list){index ? index : run_scratch(run, cells * sizeof(int64_t)),
                         run_scratch(run, cells * sizeof(double))};
}

static void search_and_combine(struct run *run, const struct call *call, const struct search *whole,
                               struct buffer *index, struct buffer *distance)
{
    const uint64_t queries = whole->queries.rows.count, cells = queries * whole->k;
    const struct list found = list_new(run, cells, NULL);
    struct list best = list_new(run, cells, NULL), next = list_new(run, cells, index);
    struct program program;
    exact_program(run->device, &source_search_combine, whole->metric, &whole->queries, &whole->base,
                  1, &program);
    define_dtype(&program, OPTION_OUT, whole->distance_dtype);
    FOR_PIECES (piece, run, rows_in_pieces(run, &whole->base, 1)) {
        struct search part = {whole->queries,
                              rows_of_piece(&whole->base, &piece),
                              whole->metric,
                              min_u64(whole->k, piece.count),
                              whole->exclude_self,
                              .is_partial = true,
                              .distance_dtype = GC_FLOAT64};
        if (part.exclude_self && part.k == piece.count) /* with no row's number */
            run_fill(run, found.index, 0, 0xff, queries * part.k * sizeof(int64_t));
        search_once(run, call->variant, call->knobs, part, found.index, found.distance);
        FOR_STEPS (step, run, .total = cells, .granule = ITEM_GROUP, .bytes = 256)
            RUN_LAUNCH(run, &program, &kernel_combine_neighbours, ceil_div(step.count, ITEM_GROUP),
                       ITEM_GROUP, .old_index = best.index, .old_distance = best.distance,
                       .k = whole->k, .found_index = found.index, .found_distance = found.distance,
                       .found_k = part.k, .first_row = piece.first, .rows = piece.count,
                       STEP_ARGS(step), .index = next.index, .exact = next.distance,
                       .distance = distance);
        const struct list old = best;
        best = next;
        next = old;
    }
    if (best.index != index)
        run_copy(run, index, best.index, cells * sizeof(int64_t));
}

/* Distances that float64 cannot hold do not rank their rows. Only float64 values can give one. */
static void check_range(struct run *run, const struct search *s, const struct buffer *distance)
{
    if (s->queries.layout->dtype != GC_FLOAT64 && s->base.layout->dtype != GC_FLOAT64)
        return;
    const uint64_t each = run->device->is_gpu ? 1 : 256;
    struct program program = {&source_search_range};
    program_define(&program, OPTION_EACH, each);
    program_define(&program, OPTION_DENORMALS_TOO,
                   s->metric != GC_MANHATTAN && s->metric != GC_CHEBYSHEV);
    uint32_t place;
    struct buffer *found = run_scratch(run, sizeof place);
    run_fill(run, found, 0, 0xff, sizeof place);
    FOR_STEPS (step, run, .total = s->queries.rows.count * s->k, .granule = each * ITEM_GROUP,
               .bytes = 8) {
        RUN_LAUNCH(run, &program, &kernel_find_out_of_range,
                   ceil_div(step.count, each * ITEM_GROUP), ITEM_GROUP, .distance = distance,
                   STEP_ARGS(step), .found = found);
        run_read(run, &place, found, 0, sizeof place);
        if (place != UINT32_MAX)
            run_fail(run, GC_ERR_INVALID,
                     "%s row %" PRIu64
                     " has a neighbour whose %s distance is too large or too small "
                     "for float64; rescale the data%s",
                     s->queries.name, (step.first + place) / s->k, gc_metric_names[s->metric],
                     s->metric == GC_SQEUCLIDEAN ? ", or use the metric euclidean" : "");
    }
}

static struct buffer *output_part(struct run *run, struct view output,
                                  const struct stream_piece *piece)
{
    const uint64_t row_bytes = gc_layout_bytes(output.layout) / piece->total;
    return run_part(run, output.buffer, piece->first * row_bytes, piece->count * row_bytes);
}

static void run_search(struct run *run, const struct call *call, const char *queries_name,
                       const char *base_name, bool exclude_self)
{
    const struct search_shape shape = call->plan->op->search_shape(call->plan);
    /* Each query gathers rows of the base, which in F order touches a line for each value. */
    struct view base = call->in[IN_BASE];
    struct gc_layout transposed;
    if (!base.stream && view_full_size(base, gc_layout_bytes(base.layout)) <=
                            min_u64(MOST_TRANSPOSED_BYTES, run->device->budget_bytes / 16))
        base = transpose_to_rows(run, base, &transposed);
    const struct search whole = {row_set_of(queries_name, call->in[IN_QUERIES]),
                                 row_set_of(base_name, base),
                                 shape.metric,
                                 shape.k,
                                 exclude_self,
                                 .distance_dtype = call->out[OUT_DISTANCE].layout->dtype};
    FOR_PIECES (piece, run, rows_in_pieces(run, &whole.queries, 0)) {
        struct search search = whole;
        search.queries = rows_of_piece(&whole.queries, &piece);
        struct buffer *index = output_part(run, call->out[OUT_INDEX], &piece);
        struct buffer *distance = output_part(run, call->out[OUT_DISTANCE], &piece);
        if (base.stream)
            search_and_combine(run, call, &search, index, distance);
        else
            search_once(run, call->variant, call->knobs, search, index, distance);
    }
    check_range(run, &whole, call->out[OUT_DISTANCE].buffer);
}

static void nearest_run(struct run *run, const struct call *call)
{
    run_search(run, call, "points", "centroids", false);
}

static void knn_run(struct run *run, const struct call *call)
{
    run_search(run, call, "queries", "points", call->plan->args->knn.exclude_self);
}

static struct search_shape nearest_shape(const struct plan *plan)
{
    const struct gc_distance_args *args = &plan->args->distance;
    return (struct search_shape){&args->points.layout, args->centroids.layout.shape[0],
                                 args->metric, 1};
}

static struct search_shape knn_shape(const struct plan *plan)
{
    const struct gc_knn_args *args = &plan->args->knn;
    return (struct search_shape){&args->queries.layout, args->points.layout.shape[0], args->metric,
                                 args->k};
}

const struct op op_nearest = {&gc_method_nearest, &nearest_family, nearest_check,
                              nearest_run,        &nearest_test,   nearest_shape};
const struct op op_knn = {&gc_method_knn, &knn_family, knn_check, knn_run, &knn_test, knn_shape};
