/* kmeans, with scikit-learn's meaning of tol, n_init and weights: the starts, and the best of them.
 */
#include "daemon/ops/kmeans/batch.h"
#include "daemon/ops/kmeans/gather.h"
#include "daemon/ops/kmeans/lloyd.h"

#include <inttypes.h>
#include <math.h>

#define USUAL_STARTS 10
#define LIKELY_ITERATIONS 30
#define LIKELY_SEEDING_PASSES 3
#define SMALL_START_NS 3e4 /* an iteration's, under which launches take most of the time */
#define MOST_COPIES 64

enum { OUT_CENTROIDS, OUT_LABELS, OUT_COUNTS, OUT_INERTIA, OUT_ITERATIONS, OUT_CONVERGED };

static int check_k(const struct gc_kmeans_args *args, uint64_t *k, struct gc_error *err)
{
    const int axis = args->points.layout.ndim - 2;
    const uint64_t n = args->points.layout.shape[axis];
    if (!args->init.place.form && args->k == GC_UNSET)
        return gc_fail(err, GC_ERR_INVALID,
                       "give k, the number of clusters, or init, their centroids");
    *k = args->init.place.form ? args->init.layout.shape[axis] : (uint64_t)args->k;
    if (args->k != GC_UNSET && (uint64_t)args->k != *k)
        return gc_fail(err, GC_ERR_INVALID, "k is %" PRId64 ", but init has %" PRIu64 " rows",
                       args->k, *k);
    if (*k == 0 || *k > n)
        return gc_fail(err, GC_ERR_INVALID,
                       "k is %" PRIu64 ", but must be from 1 to the n = %" PRIu64 " rows of points",
                       *k, n);
    return 0;
}

static int check_shapes(const struct gc_layout *points, const struct gc_layout *init,
                        struct gc_error *err)
{
    const struct gc_layout all_points = fit_flattened(points), all_init = fit_flattened(init);
    if (rows_check("points", &all_points, "init", &all_init, err) < 0)
        return err->code;
    if (points->ndim != init->ndim || (points->ndim == 3 && points->shape[0] != init->shape[0]))
        return gc_fail(err, GC_ERR_INVALID,
                       "points is %s and init is %s; give [n, d] and [k, d], or for a batch "
                       "[b, n, d] and [b, k, d]",
                       gc_shape_text(points).text, gc_shape_text(init).text);
    if (points->ndim == 3 && points->shape[0] == 0)
        return gc_fail(err, GC_ERR_INVALID, "points is %s, a batch of no problems",
                       gc_shape_text(points).text);
    return 0;
}

static int64_t count_starts(const struct gc_kmeans_args *args)
{
    return args->init.place.form ? 1 : args->n_init == GC_UNSET ? USUAL_STARTS : args->n_init;
}

static int kmeans_check(struct plan *plan, struct gc_error *err)
{
    const struct gc_kmeans_args *args = &plan->args->kmeans;
    const struct gc_layout *points = &args->points.layout;
    const struct gc_layout *init = args->init.place.form ? &args->init.layout : points;
    uint64_t k;
    if (check_shapes(points, init, err) < 0 || check_k(args, &k, err) < 0 ||
        fit_check(points, &args->weights, args->metric, err) < 0)
        return err->code;

    plan->bytes = (double)gc_layout_bytes(points);
    plan->repeats = true;
    plan->likely_passes =
        (double)count_starts(args) * (double)(min_u64(args->max_iter, LIKELY_ITERATIONS) +
                                              (args->init.place.form ? 0 : LIKELY_SEEDING_PASSES));
    const int batched = points->ndim - 2;
    const uint64_t shape[] = {points->shape[0], k, points->shape[batched + 1]};
    plan->streamable = batched ? 0 : 1U << IN_POINTS;
    plan_output(plan, OUT_CENTROIDS, rows_real_type(points, init), batched + 2, shape + !batched);
    plan_output(plan, OUT_LABELS, GC_INT64, batched + 1, points->shape);
    plan_output(plan, OUT_COUNTS, GC_INT64, batched + 1, shape + !batched);
    plan_output(plan, OUT_INERTIA, GC_FLOAT64, batched, shape);
    plan_output(plan, OUT_ITERATIONS, GC_INT64, batched, shape);
    plan_output(plan, OUT_CONVERGED, GC_BOOL, batched, shape);
    search_plan(plan);
    return 0;
}

static struct search_shape kmeans_search_shape(const struct plan *plan)
{
    const struct gc_kmeans_args *args = &plan->args->kmeans;
    const int axis = args->points.layout.ndim - 2;
    return (struct search_shape){fit_flattened(&args->points.layout),
                                 plan->outputs[OUT_CENTROIDS].layout.shape[axis],
                                 args->metric,
                                 1,
                                 .base_moves = true,
                                 .base_dtype = plan->outputs[OUT_CENTROIDS].layout.dtype};
}

/* What is kept for each of the problems that the client gave. */
struct best {
    uint64_t count;
    double *inertia;
    int64_t *iterations, *sources;
    bool *converged;
    unsigned short (*random)[3];
    struct buffer *chosen;
};

/* How many starts of one small problem are run as a batch. A variant that is named is to be run. */
static uint64_t count_copies(const struct run *run, const struct call *call, uint64_t k)
{
    const struct gc_kmeans_args *args = &call->plan->args->kmeans;
    const struct view points = call->in[IN_POINTS];
    const uint64_t n = view_full_size(points, points.layout->shape[0]),
                   columns = points.layout->shape[1];
    const double values = (double)(n * columns), starts = (double)count_starts(args);
    if (points.layout->ndim == 3 || points.stream || call->is_named ||
        !batch_is_of_small_problems(run->device, args->metric, n, k, columns) ||
        estimate_ns(run->device, 4 * values + 32 * (double)n, 3 * values * (double)k) >
            SMALL_START_NS)
        return 1;
    const uint64_t room = run->device->budget_bytes / 8 / (n * (8 * columns + 48));
    return (uint64_t)ceil(starts / ceil(starts / (double)clamp_u64(room, 1, MOST_COPIES)));
}

static void begin(struct run *run, const struct call *call, struct lloyd *l)
{
    const struct gc_kmeans_args *args = &call->plan->args->kmeans;
    const struct gc_layout *shape = &call->plan->outputs[OUT_CENTROIDS].layout;
    const uint64_t k = shape->shape[shape->ndim - 2];
    *l = (struct lloyd){{{.k = k, .metric = args->metric, .real = shape->dtype}}, args};
    const struct clusters *c = &l->fit.clusters;
    fit_begin(run, &l->fit, call, count_copies(run, call, k));
    lloyd_begin(run, l);
    l->is_quiet = run->counts_rounds && !c->points.stream;
    clusters_rescale_weights(run, c);
    if (args->tol > 0)
        clusters_find_variances(run, c);
    bool is_finite = true;
    FOR_ON_HOST (p, run, c->problem_count)
        is_finite &= isfinite(c->problems[p].variance);
    if (call->in[IN_CENTROIDS].layout)
        fit_take_centroids(run, &l->fit, "init");
    /* Seeding cannot say where a NaN is. */
    if (c->problem_count == 1 && (!call->in[IN_CENTROIDS].layout || !is_finite))
        fit_inspect_points(run, &l->fit);
    if (!is_finite)
        clusters_refuse_range(run);
}

/* Each problem draws the numbers that it would alone. */
static struct best best_new(struct run *run, const struct call *call)
{
    const uint64_t count = gc_layout_count(call->out[OUT_INERTIA].layout);
    const struct best best = {count,
                              run_host(run, count * sizeof *best.inertia),
                              run_host(run, count * sizeof *best.iterations),
                              run_host(run, count * sizeof *best.sources),
                              run_host(run, count * sizeof *best.converged),
                              run_host(run, count * sizeof *best.random),
                              run_scratch(run, count * sizeof *best.sources)};
    /* Multiplied, so that neighbouring seeds do not begin with neighbouring numbers. */
    const uint64_t mixed =
        ((uint64_t)call->plan->args->kmeans.seed + 1) * UINT64_C(0x9e3779b97f4a7c15);
    FOR_ON_HOST (p, run, count) {
        memcpy(best.random[p], (unsigned short[]){mixed >> 16, mixed >> 32, mixed >> 48},
               sizeof *best.random);
        best.inertia[p] = NAN;
    }
    return best;
}

static void seed(struct run *run, struct lloyd *l, const struct best *best)
{
    const struct clusters *c = &l->fit.clusters;
    const int mark = run->scratch_count;
    uint32_t *rows = run_host(run, c->k * sizeof *rows);
    for (uint64_t p = 0; p < c->problem_count && run_makes_pass(run, p); p++)
        (l->args->seeding == GC_SEED_RANDOMLY ? clusters_seed_randomly : clusters_seed_greedily)(
            run, c, p, rows ? best->random[p % best->count] : NULL,
            rows ? rows + p * clusters_k(c) : NULL);
    gather_from_host(run, c, rows, c->k, l->fit.centroids);
    run_release(run, mark);
}

/* Of the first `count` problems of the fit. */
static void keep_best(struct run *run, const struct lloyd *l, const struct best *best,
                      uint64_t count)
{
    const struct clusters *c = &l->fit.clusters;
    const struct view *out = l->fit.call->out;
    FOR_ON_HOST (p, run, best->count)
        best->sources[p] = -1;
    FOR_ON_HOST (source, run, count) {
        const struct problem *problem = &c->problems[source];
        const uint64_t p = source % best->count;
        if (problem->cost >= best->inertia[p])
            continue;
        best->inertia[p] = problem->cost;
        best->iterations[p] = l->outcomes[source].iterations;
        best->converged[p] = l->outcomes[source].converged;
        best->sources[p] = (int64_t)source;
    }
    run_write_later(run, best->chosen, 0, best->sources, best->count * sizeof *best->sources);
    clusters_count(run, c);
    const struct elementwise copier = copier_new(run, &c->points, c->real);
    const uint64_t span = max_u64(clusters_n(c), clusters_k(c) * c->points.columns);
    FOR_STEPS (step, run, .total = best->count * span, .granule = copier.in_group, .bytes = 32)
        RUN_ELEMENTWISE(
            run, &copier, &kernel_keep_best, step, .sources = best->chosen, .span = span,
            .n = clusters_n(c), .k = clusters_k(c), .columns = c->points.columns,
            .labels = c->labels, .counts = c->counts, .centroids = l->fit.centroids,
            STEP_ARGS(step), .best_labels = out[OUT_LABELS].buffer,
            .best_counts = out[OUT_COUNTS].buffer, .best_centroids = out[OUT_CENTROIDS].buffer);
}

static void warn_of_empty_clusters(struct run *run, const struct call *call,
                                   const struct clusters *c, uint64_t problems)
{
    const uint64_t k = clusters_k(c);
    int64_t *counts = run_host(run, problems * k * sizeof *counts);
    run_read(run, counts, call->out[OUT_COUNTS].buffer, 0, problems * k * sizeof *counts);
    FOR_ON_HOST (p, run, problems) {
        uint64_t used = 0;
        FOR_ON_HOST (label, run, k)
            used += counts[p * k + label] > 0;
        if (used < k)
            run_warn(run,
                     "%sonly %" PRIu64 " of the %" PRIu64
                     " clusters have points; there may be fewer distinct rows than k",
                     rows_problem_text(&c->points, p).text, used, k);
    }
}

static void write_figures(struct run *run, const struct call *call, const struct clusters *c,
                          const struct best *best)
{
    FOR_ON_HOST (p, run, best->count) {
        best->inertia[p] =
            ldexp(best->inertia[p], c->problems[p].weight_exponent) + c->problems[p].blank_weight;
        if (isinf(best->inertia[p]))
            clusters_refuse_range(run);
    }
    const void *const figures[] = {
        [OUT_INERTIA] = best->inertia, best->iterations, best->converged};
    for (int i = OUT_INERTIA; i <= OUT_CONVERGED; i++)
        run_write_later(run, call->out[i].buffer, 0, figures[i],
                        gc_layout_bytes(call->out[i].layout));
}

static void kmeans_run(struct run *run, const struct call *call)
{
    const struct gc_kmeans_args *args = &call->plan->args->kmeans;
    struct lloyd l;
    begin(run, call, &l);
    const struct clusters *c = &l.fit.clusters;
    const struct best best = best_new(run, call);
    const uint64_t starts = count_starts(args), copies = c->problem_count / best.count;
    if (call->in[IN_CENTROIDS].layout && args->n_init > 1)
        run_warn(run, "init is given, so there is one start and not %" PRId64, args->n_init);
    for (uint64_t start = 0; start < starts && run_makes_pass(run, start); start += copies) {
        if (!l.is_quiet) {
            run->done = start * args->max_iter;
            run->total = starts * args->max_iter;
        }
        if (!call->in[IN_CENTROIDS].layout)
            seed(run, &l, &best);
        if (c->metric == GC_COSINE)
            clusters_normalise(run, c, NULL, l.fit.centroids);
        lloyd_converge(run, &l);
        keep_best(run, &l, &best, best.count * min_u64(copies, starts - start));
    }
    write_figures(run, call, c, &best);
    warn_of_empty_clusters(run, call, c, best.count);
    const uint64_t skipped = l.fit.shortlists.skipped + searcher_skipped(&l.fit.searcher);
    run_count(run, "skipped", skipped);
    run->remarks->passes *= copies;
    run->remarks->spared_flops =
        call->plan->flops * (double)skipped / (double)(c->n * max_u64(run->remarks->passes, 1));
}

const struct op op_kmeans = {&gc_method_kmeans, &nearest_family, kmeans_check,
                             kmeans_run,        &kmeans_test,    kmeans_search_shape};
