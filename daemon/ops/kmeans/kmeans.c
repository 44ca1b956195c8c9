/* Lloyd's algorithm, with scikit-learn's meaning of tol, n_init and weights. */
#include "daemon/ops/kmeans/fit.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

#define USUAL_STARTS 10
#define LIKELY_ITERATIONS 30
#define LEAST_CLUSTER_WEIGHT 0x1p-870 /* under which its weighted points would underflow */

enum { OUT_CENTROIDS, OUT_LABELS, OUT_COUNTS, OUT_INERTIA, OUT_ITERATIONS, OUT_CONVERGED };

struct outcome {
    double inertia;
    int64_t iterations;
    bool converged;
};

static int check_k(const struct gc_kmeans_args *args, uint64_t *k, struct gc_error *err)
{
    const uint64_t n = args->points.layout.shape[0];
    if (!args->init.place.form && args->k == GC_UNSET)
        return gc_fail(err, GC_ERR_INVALID,
                       "give k, the number of clusters, or init, their centroids");
    *k = args->init.place.form ? args->init.layout.shape[0] : (uint64_t)args->k;
    if (args->k != GC_UNSET && (uint64_t)args->k != *k)
        return gc_fail(err, GC_ERR_INVALID, "k is %" PRId64 ", but init has %" PRIu64 " rows",
                       args->k, *k);
    if (*k == 0 || *k > n)
        return gc_fail(err, GC_ERR_INVALID,
                       "k is %" PRIu64 ", but must be from 1 to the n = %" PRIu64 " rows of points",
                       *k, n);
    return 0;
}

static int kmeans_check(struct plan *plan, struct gc_error *err)
{
    const struct gc_kmeans_args *args = &plan->args->kmeans;
    const struct gc_layout *points = &args->points.layout;
    const struct gc_layout *init = args->init.place.form ? &args->init.layout : points;
    uint64_t k;
    if (rows_check("points", points, "init", init, err) < 0 || check_k(args, &k, err) < 0 ||
        fit_check(points, &args->weights, err) < 0)
        return err->code;
    const uint64_t n = points->shape[0];

    plan->bytes = (double)gc_layout_bytes(points);
    plan->repeats = true;
    plan->likely_passes = (double)min_u64(args->max_iter, LIKELY_ITERATIONS);
    if (!args->init.place.form) /* seeding costs about as much as ten */
        plan->likely_passes = (plan->likely_passes + 10) *
                              (double)(args->n_init == GC_UNSET ? USUAL_STARTS : args->n_init);
    plan->streamable = 1U << IN_POINTS;
    plan_output(plan, OUT_CENTROIDS, rows_real_type(points, init), 2,
                (uint64_t[]){k, points->shape[1]});
    plan_output(plan, OUT_LABELS, GC_INT64, 1, &n);
    plan_output(plan, OUT_COUNTS, GC_INT64, 1, &k);
    plan_output(plan, OUT_INERTIA, GC_FLOAT64, 0, NULL);
    plan_output(plan, OUT_ITERATIONS, GC_INT64, 0, NULL);
    plan_output(plan, OUT_CONVERGED, GC_BOOL, 0, NULL);
    search_plan(plan);
    return 0;
}

/* Returns whether nothing is left to gain. `last_cost` is that of the last repair. */
static bool repair(struct run *run, struct fit *fit, uint64_t empty, double *last_cost)
{
    fit_pass(run, fit, ASSIGN | WITH_COSTS);
    const double cost = clusters_fill_empty(run, &fit->clusters, empty);
    if (!isfinite(cost))
        clusters_refuse_range(run);
    /* Every iteration lowers the cost, unless all that moves is the rounding of the means. That can
     * hand equal rows from one cluster to another for ever. */
    if (cost == 0 || cost >= *last_cost)
        return true;
    *last_cost = cost;
    fit_pass(run, fit, MOVE_CENTROIDS);
    return false;
}

/* Returns how far the centroids moved: the sum of the squares. */
static double iterate(struct run *run, struct fit *fit, double *last_cost)
{
    const struct clusters *c = &fit->clusters;
    fit_pass(run, fit, ASSIGN | MOVE_CENTROIDS);
    uint64_t empty = 0;
    FOR_ON_HOST (label, run, c->k)
        empty += c->host_changes[label].weight == 0;
    if (empty && repair(run, fit, empty, last_cost))
        return 0;
    double moved = 0;
    FOR_ON_HOST (i, run, c->change_count) {
        const struct change *change = &c->host_changes[i];
        moved += change->moved;
        if (!isfinite(moved) || (change->weight > 0 && change->weight < LEAST_CLUSTER_WEIGHT))
            clusters_refuse_range(run);
    }
    struct buffer *old = fit->centroids;
    fit->centroids = fit->moved;
    fit->moved = old;
    return moved;
}

/* Labels that have not changed give the same means to the bit, so tol 0 ends there too. */
static struct outcome converge(struct run *run, struct fit *fit)
{
    struct outcome outcome = {0};
    double last_cost = NAN;
    while (outcome.iterations < fit->call->plan->args->kmeans.max_iter && !outcome.converged &&
           run_ok(run)) {
        outcome.converged = iterate(run, fit, &last_cost) <= fit->tolerance;
        outcome.iterations++;
        run->done += !fit->is_quiet;
    }
    fit_pass(run, fit, ASSIGN | WITH_COSTS);
    outcome.inertia = clusters_total_cost(run, &fit->clusters, fit->centroids);
    run->remarks->passes += (uint64_t)outcome.iterations + 1;
    return outcome;
}

/* Only the ratios of the weights matter, so very large or small ones are brought near 1. Returns
 * the power of two that they were divided by. */
static int rescale_weights(struct run *run, struct clusters *c)
{
    if (!c->weights || (c->total_weight > 0x1p-16 && c->total_weight < 0x1p64))
        return 0;
    double *weights = c->host_weights, largest = 0;
    FOR_ON_HOST (i, run, c->n)
        largest = fmax(largest, weights[i]);
    if (largest == 0) {
        run_fail(run, GC_ERR_INVALID, "weights are all 0");
        return 0;
    }
    const int exponent = ilogb(largest);
    c->total_weight = 0;
    FOR_ON_HOST (i, run, c->n)
        if (weights[i] > 0)
            c->total_weight += weights[i] = fmax(ldexp(weights[i], -exponent), DBL_MIN);
    run_write(run, c->weights, 0, weights, c->n * sizeof *weights);
    return exponent;
}

/* Returns what rescale_weights does. */
static int begin(struct run *run, const struct call *call, struct fit *fit)
{
    const struct gc_kmeans_args *args = &call->plan->args->kmeans;
    const struct gc_layout *shape = &call->plan->outputs[OUT_CENTROIDS].layout;
    *fit = (struct fit){.clusters.counts = call->out[OUT_COUNTS].buffer};
    fit_begin(run, fit, call, shape);
    const struct clusters *c = &fit->clusters;
    const int weight_exponent = rescale_weights(run, &fit->clusters);
    const double variance = args->tol > 0 ? clusters_variance(run, c) : 0;
    fit->tolerance = args->tol * variance;
    if (call->in[IN_CENTROIDS].layout)
        fit_take_centroids(run, fit, "init");
    /* Seeding is slow enough that a NaN should be found first. */
    if (!call->in[IN_CENTROIDS].layout || !isfinite(variance))
        FOR_PIECES (piece, run, rows_in_pieces(run, &c->points, 1)) {
            struct row_set points = rows_of_piece(&c->points, &piece);
            rows_inspect(run, (struct measure){GC_SQEUCLIDEAN, c->real, .finite_only = true},
                         &points);
        }
    if (!isfinite(variance))
        clusters_refuse_range(run);
    return weight_exponent;
}

static void warn_of_empty_clusters(struct run *run, const struct clusters *c)
{
    int64_t *counts = run_host(run, c->k * sizeof *counts);
    uint64_t used = 0;
    if (counts)
        run_read(run, counts, c->counts, 0, c->k * sizeof *counts);
    FOR_ON_HOST (label, run, counts ? c->k : 0)
        used += counts[label] > 0;
    if (used < c->k)
        run_warn(run,
                 "only %" PRIu64 " of the %" PRIu64
                 " clusters have points; there may be fewer distinct rows than k",
                 used, c->k);
}

static void kmeans_run(struct run *run, const struct call *call)
{
    const struct gc_kmeans_args *args = &call->plan->args->kmeans;
    struct fit fit;
    const int weight_exponent = begin(run, call, &fit);
    struct clusters *c = &fit.clusters;
    const int64_t starts = call->in[IN_CENTROIDS].layout ? 1
                           : args->n_init == GC_UNSET    ? USUAL_STARTS
                                                         : args->n_init;
    if (call->in[IN_CENTROIDS].layout && args->n_init > 1)
        run_warn(run, "init is given, so there is one start and not %" PRId64, args->n_init);
    /* Multiplied, so that neighbouring seeds do not begin with neighbouring numbers. */
    const uint64_t mixed = ((uint64_t)args->seed + 1) * UINT64_C(0x9e3779b97f4a7c15);
    unsigned short random[3] = {mixed >> 16, mixed >> 32, mixed >> 48};

    struct outcome best = {0};
    fit.is_quiet = run->counts_rounds && !c->points.stream;
    for (int64_t start = 0; start < starts && run_makes_pass(run, (uint64_t)start); start++) {
        if (!fit.is_quiet) {
            run->done = (uint64_t)(start * args->max_iter);
            run->total = (uint64_t)(starts * args->max_iter);
        }
        if (!call->in[IN_CENTROIDS].layout)
            clusters_seed(run, c, random, fit.centroids);
        const struct outcome outcome = converge(run, &fit);
        if (start > 0 && !(outcome.inertia < best.inertia))
            continue;
        best = outcome;
        run_copy(run, call->out[OUT_CENTROIDS].buffer, 0, fit.centroids,
                 gc_layout_bytes(fit.search.base.layout));
        run_copy(run, call->out[OUT_LABELS].buffer, 0, c->labels, c->n * sizeof(int64_t));
    }
    best.inertia = ldexp(best.inertia, weight_exponent);
    if (isinf(best.inertia))
        clusters_refuse_range(run);
    c->labels = call->out[OUT_LABELS].buffer;
    clusters_count(run, c);
    warn_of_empty_clusters(run, c);
    run_write(run, call->out[OUT_INERTIA].buffer, 0, &best.inertia, sizeof best.inertia);
    run_write(run, call->out[OUT_ITERATIONS].buffer, 0, &best.iterations, sizeof best.iterations);
    run_write(run, call->out[OUT_CONVERGED].buffer, 0, &best.converged, sizeof best.converged);
}

static struct search_shape kmeans_search_shape(const struct plan *plan)
{
    return (struct search_shape){&plan->args->kmeans.points.layout,
                                 plan->outputs[OUT_CENTROIDS].layout.shape[0], GC_SQEUCLIDEAN, 1,
                                 .base_moves = true};
}

const struct op op_kmeans = {&gc_method_kmeans, &nearest_family, kmeans_check,
                             kmeans_run,        &kmeans_test,    kmeans_search_shape};
