/* nearest and knn: one search, or one for each pair of pieces. */
#include "daemon/ops/primitives/addressing.h"
#include "daemon/ops/primitives/exact.h"
#include "daemon/ops/search/answers.h"
#include "daemon/ops/search/filter.h"
#include "daemon/ops/search/request.h"

#include <inttypes.h>

#define ITEM_GROUP 64

enum { OUT_INDEX, OUT_DISTANCE };

static void plan_search(struct plan *plan, const struct gc_layout *queries,
                        const struct gc_layout *base, uint64_t k, int ndim)
{
    const uint64_t shape[] = {queries->shape[0], k};
    request_plan(plan, queries, base);
    plan_output(plan, OUT_INDEX, GC_INT64, ndim, shape);
    plan_output(plan, OUT_DISTANCE, rows_real_type(queries, base), ndim, shape);
}

static int nearest_check(struct plan *plan, struct gc_error *err)
{
    const struct gc_distance_args *args = &plan->args->distance;
    if (rows_check("points", &args->points.layout, "centroids", &args->centroids.layout, err) < 0 ||
        space_check(&args->period, args->points.layout.shape[1], args->metric, err) < 0)
        return err->code;
    if (args->centroids.layout.shape[0] == 0)
        return gc_fail(err, GC_ERR_INVALID, "centroids has no rows, so none is nearest");
    plan_search(plan, &args->points.layout, &args->centroids.layout, 1, 1);
    return 0;
}

static int knn_check(struct plan *plan, struct gc_error *err)
{
    const struct gc_knn_args *args = &plan->args->knn;
    if (rows_check("queries", &args->queries.layout, "points", &args->points.layout, err) < 0 ||
        filter_check(args, err) < 0 ||
        space_check(&args->period, args->points.layout.shape[1], args->metric, err) < 0)
        return err->code;
    const uint64_t n = args->points.layout.shape[0];
    if ((uint64_t)args->k + args->exclude_self > n && !args->mask.place.form &&
        !args->exclude.place.form)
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
        struct search part = *whole;
        part.base = rows_of_piece(&whole->base, &piece);
        part.k = min_u64(whole->k, piece.count);
        part.adds_alike = true;
        part.distance_dtype = GC_FLOAT64;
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
        run_copy(run, index, 0, best.index, cells * sizeof(int64_t));
}

static struct buffer *output_part(struct run *run, struct view output,
                                  const struct stream_piece *piece)
{
    const uint64_t row_bytes = gc_layout_bytes(output.layout) / piece->total;
    return run_part(run, output.buffer, piece->first * row_bytes, piece->count * row_bytes);
}

static void run_search(struct run *run, const struct call *call, struct search whole)
{
    struct buffer *all_index = call->out[OUT_INDEX].buffer,
                  *all_distance = call->out[OUT_DISTANCE].buffer;
    if (whole.base.rows.count == 0) {
        answers_write_nearest(run, &whole, &(struct pairs){0}, 0,
                              (struct chunk){0, whole.queries.rows.count}, all_index, all_distance);
        return;
    }
    FOR_PIECES (piece, run, rows_in_pieces(run, &whole.queries, 0)) {
        struct search search = whole;
        search.queries = rows_of_piece(&whole.queries, &piece);
        struct buffer *index = output_part(run, call->out[OUT_INDEX], &piece);
        struct buffer *distance = output_part(run, call->out[OUT_DISTANCE], &piece);
        if (whole.base.stream)
            search_and_combine(run, call, &search, index, distance);
        else
            search_once(run, call->variant, call->knobs, search, index, distance);
    }
    answers_check_range(run, &whole, all_index, all_distance, whole.queries.rows.count * whole.k,
                        NULL);
}

static void nearest_run(struct run *run, const struct call *call)
{
    struct transposed transposed;
    run_search(run, call,
               request_sets(run, call, "points", "centroids", &call->plan->args->distance.period,
                            &transposed));
}

static void knn_run(struct run *run, const struct call *call)
{
    struct transposed transposed;
    run_search(run, call, request_filtered(run, call, &transposed));
}

static struct search_shape nearest_shape(const struct plan *plan)
{
    const struct gc_distance_args *args = &plan->args->distance;
    return (struct search_shape){args->points.layout,
                                 args->centroids.layout.shape[0],
                                 args->metric,
                                 1,
                                 args->centroids.place.form == GC_NAMED,
                                 space_of(&args->period, args->points.layout.shape[1]).is_periodic,
                                 .base_dtype = args->centroids.layout.dtype};
}

static bool are_one_period(const struct gc_per_column *a, const struct gc_per_column *b)
{
    bool are_equal = a->count == b->count;
    for (uint64_t i = 0; i < a->count; i++)
        are_equal &= a->values[i] == b->values[i];
    return are_equal;
}

static bool nearest_join(union gc_args *all, const union gc_args *one)
{
    return all->distance.metric == one->distance.metric &&
           are_one_period(&all->distance.period, &one->distance.period);
}

/* As kernels/crossovers.yaml has them, for the tree. */
static int class_of(uint64_t k, uint64_t columns)
{
    return columns > MOST_TREE_COLUMNS ? 0 : (k > 32) + (k > 1024);
}

/* A small k would be held up by a much larger one, or get the bits of another variant. */
static bool knn_join(union gc_args *all, const union gc_args *one)
{
    const uint64_t least = min_u64(all->knn.k, one->knn.k), most = max_u64(all->knn.k, one->knn.k);
    const uint64_t columns = all->knn.points.layout.shape[1];
    if (all->knn.metric != one->knn.metric || all->knn.exclude_self || one->knn.exclude_self ||
        most > 2 * least + 100 || class_of(least, columns) != class_of(most, columns) ||
        !are_one_period(&all->knn.period, &one->knn.period))
        return false;
    all->knn.k = (int64_t)most;
    return true;
}

const struct op op_nearest = {&gc_method_nearest, &nearest_family, nearest_check,       nearest_run,
                              &nearest_test,      nearest_shape,   .join = nearest_join};
const struct op op_knn = {&gc_method_knn, &knn_family,   knn_check,       knn_run,
                          &knn_test,      request_shape, .join = knn_join};
