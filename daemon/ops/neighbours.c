/* nearest and knn: one search, or one for each pair of pieces. */
#include "daemon/ops/addressing.h"
#include "daemon/ops/probe.h"
#include "daemon/ops/search.h"
#include "daemon/ops/turn.h"
#include "kernels.h"

#include <inttypes.h>

#define COMBINE_GROUP 64
#define MOST_TURNED_BYTES (16 * MIB)

enum { IN_QUERIES, IN_BASE };
enum { OUT_INDEX, OUT_DISTANCE };

static void plan_search(struct plan *plan, enum gc_metric metric, const struct gc_layout *queries,
                        const struct gc_layout *base, uint64_t k, int ndim)
{
    const uint64_t shape[] = {queries->shape[0], k};
    search_plan(plan, metric, queries, base->shape[0], k);
    plan->bytes = (double)(gc_layout_bytes(queries) + gc_layout_bytes(base));
    plan->may_copy = base->column_major;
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
    plan_search(plan, args->metric, &args->points.layout, &args->centroids.layout, 1, 1);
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
    plan_search(plan, args->metric, &args->queries.layout, &args->points.layout, args->k, 2);
    return 0;
}

/* Searches each piece of the base for one more than it must, in case that is the query itself. */
static void search_and_combine(struct run *run, const struct search *whole)
{
    const uint64_t queries = whole->queries.rows.count, most = whole->k + whole->exclude_self;
    struct buffer *found = run_scratch(run, queries * most * sizeof(int64_t));
    struct buffer *distances = run_scratch(run, queries * most * sizeof(double));
    struct buffer *best = run_scratch(run, queries * whole->k * sizeof(double));
    struct program program;
    exact_program(run->device, &kernel_search_combine, whole->metric, &whole->queries, &whole->base,
                  1, &program);
    define_dtype(&program, "OUT", whole->distance_dtype);
    FOR_PIECES (piece, run, rows_in_pieces(run, IN_BASE, &whole->base, 1)) {
        struct search part = {whole->queries,     rows_of_piece(&whole->base, &piece),
                              whole->metric,      min_u64(most, piece.count),
                              .is_partial = true, .distance_dtype = GC_FLOAT64};
        search_begin(run, &part);
        search_run(run, &part, found, distances);
        search_end(run, &part);
        RUN_LAUNCH(
            run, &program, "combine_neighbours", ceil_div(queries, COMBINE_GROUP), COMBINE_GROUP,
            {ARG_BUFFER(found), ARG_BUFFER(distances), ARG_U64(part.k), ARG_U64(queries),
             ARG_U64(whole->queries.first_row), ARG_U64(piece.first), ARG_U32(whole->exclude_self),
             ARG_U64(whole->k), ARG_BUFFER(run->out[OUT_INDEX]), ARG_BUFFER(best),
             ARG_BUFFER(run->out[OUT_DISTANCE])});
    }
}

static struct buffer *output_part(struct run *run, int output, const struct feed_piece *piece)
{
    const uint64_t row_bytes = gc_layout_bytes(&run->plan->outputs[output].layout) / piece->total;
    return run_part(run, run->out[output], piece->first * row_bytes, piece->count * row_bytes);
}

static void run_search(struct run *run, struct search whole)
{
    whole.distance_dtype = run->plan->outputs[OUT_DISTANCE].layout.dtype;
    /* Each query gathers rows of the base, which in F order touches a line for each value. */
    struct gc_layout base = *whole.base.layout;
    if (whole.base.buffer &&
        rows_bytes(&whole.base) <= min_u64(MOST_TURNED_BYTES, run->device->budget_bytes / 16)) {
        struct buffer *turned = turn_to_rows(run, &base, whole.base.buffer);
        whole.base = row_set_of(whole.base.name, &base, turned);
    }
    FOR_PIECES (piece, run, rows_in_pieces(run, IN_QUERIES, &whole.queries, 0)) {
        struct search search = whole;
        search.queries = rows_of_piece(&whole.queries, &piece);
        if (feed_bytes(run, IN_BASE) || (search.exclude_self && piece.first > 0)) {
            search_and_combine(run, &search);
            continue;
        }
        search_begin(run, &search);
        search_run(run, &search, output_part(run, OUT_INDEX, &piece),
                   output_part(run, OUT_DISTANCE, &piece));
        search_end(run, &search);
    }
}

static void run_nearest(struct run *run)
{
    const struct gc_distance_args *args = &run->args->distance;
    run_search(run, (struct search){row_set_of("points", &args->points.layout, run->in[0]),
                                    row_set_of("centroids", &args->centroids.layout, run->in[1]),
                                    args->metric, .k = 1});
}

static void run_knn(struct run *run)
{
    const struct gc_knn_args *args = &run->args->knn;
    run_search(run, (struct search){row_set_of("queries", &args->queries.layout, run->in[0]),
                                    row_set_of("points", &args->points.layout, run->in[1]),
                                    args->metric, args->k, args->exclude_self});
}

static void expect_neighbours(struct probe *probe, struct gc_array *queries, struct gc_array *base,
                              int k)
{
    enum { Q = 37, N = 301, D = 36 };
    const float *x = probe_input(probe, queries, (struct gc_layout){.ndim = 2, .shape = {Q, D}});
    const float *y = probe_input(probe, base, (struct gc_layout){.ndim = 2, .shape = {N, D}});
    double *index = probe_expect(probe, OUT_INDEX, (uint64_t)Q * k);
    double *distance = probe_expect(probe, OUT_DISTANCE, (uint64_t)Q * k);
    for (int i = 0; i < Q; i++) {
        double table[N] = {0};
        for (int cell = 0; cell < N * D; cell++) {
            const double gap = (double)x[i * D + cell % D] - y[cell];
            table[cell / D] += gap * gap;
        }
        for (int rank = 0; rank < k; rank++) {
            int best = 0;
            for (int j = 0; j < N; j++)
                best = table[j] < table[best] ? j : best;
            index[i * k + rank] = best;
            distance[i * k + rank] = table[best];
            table[best] = 1e300;
        }
    }
    probe->tolerance = (D + 2) * 0x1p-23;
}

static bool nearest_probe(int index, struct probe *probe)
{
    expect_neighbours(probe, &probe->args.distance.points, &probe->args.distance.centroids, 1);
    return index == 0;
}

static bool knn_probe(int index, struct probe *probe)
{
    struct gc_knn_args *args = &probe->args.knn;
    args->k = 3;
    expect_neighbours(probe, &args->queries, &args->points, (int)args->k);
    return index == 0;
}

static const struct variant *const nearest_variants[] = {NEAREST_VARIANTS(run_nearest), NULL};
static const struct variant *const knn_variants[] = {SEARCH_VARIANTS(run_knn), NULL};

const struct op op_nearest = {&gc_method_nearest, nearest_check, nearest_variants, nearest_probe};
const struct op op_knn = {&gc_method_knn, knn_check, knn_variants, knn_probe};
