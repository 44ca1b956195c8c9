/* Lloyd's algorithm, with scikit-learn's meaning of tol, n_init and weights. */
#include "daemon/ops/fit.h"
#include "daemon/ops/probe.h"

#include <inttypes.h>
#include <math.h>

#define USUAL_STARTS 10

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

    search_plan(plan, GC_SQEUCLIDEAN, points, k, 1);
    plan->bytes = (double)gc_layout_bytes(points);
    plan->repeats = true;
    plan->may_copy = points->column_major;
    plan->streamable = 1U << IN_POINTS;
    plan_output(plan, OUT_CENTROIDS, rows_real_type(points, init), 2,
                (uint64_t[]){k, points->shape[1]});
    plan_output(plan, OUT_LABELS, GC_INT64, 1, &n);
    plan_output(plan, OUT_COUNTS, GC_INT64, 1, &k);
    plan_output(plan, OUT_INERTIA, GC_FLOAT64, 0, NULL);
    plan_output(plan, OUT_ITERATIONS, GC_INT64, 0, NULL);
    plan_output(plan, OUT_CONVERGED, GC_BOOL, 0, NULL);
    return 0;
}

struct far_point {
    double distance;
    uint64_t row;
};

/* Hands the farthest points to the clusters that are empty. A point on its centroid is no use. */
static void fill_empty(struct run *run, struct fit *fit, uint64_t empty)
{
    const struct clusters *c = &fit->clusters;
    const int mark = run->scratch_count;
    double *distances = run_host(run, c->n * sizeof *distances);
    struct far_point *farthest = run_host(run, (empty + 1) * sizeof *farthest);
    fit_sweep(run, fit, ASSIGN | WITH_COSTS);
    if (!run_ok(run))
        return;
    run_read(run, distances, c->costs, 0, c->n * sizeof *distances);
    for (uint64_t row = 0; row < c->n; row++) {
        uint64_t at = empty;
        if (c->host_weights && c->host_weights[row] == 0)
            continue;
        for (; at > 0 && distances[row] > farthest[at - 1].distance; at--)
            farthest[at] = farthest[at - 1];
        farthest[at] = (struct far_point){distances[row], row};
    }
    for (uint64_t label = 0; label < c->k; label++)
        if (c->host_changes[label].weight == 0 && farthest->distance > 0)
            run_write(run, c->labels, farthest++->row * sizeof label, &label, sizeof label);
    run_release(run, mark);
    fit_sweep(run, fit, MOVE_CENTROIDS);
}

/* Returns how far the centroids moved: the sum of the squares. */
static double iterate(struct run *run, struct fit *fit)
{
    const struct clusters *c = &fit->clusters;
    fit_sweep(run, fit, ASSIGN | MOVE_CENTROIDS);
    uint64_t empty = 0;
    for (uint64_t label = 0; label < c->k && run_ok(run); label++)
        empty += c->host_changes[label].weight == 0;
    if (empty)
        fill_empty(run, fit, empty);
    double moved = 0;
    for (uint64_t i = 0; i < c->change_count && run_ok(run); i++)
        moved += c->host_changes[i].moved;
    if (!isfinite(moved)) /* a mean may have overflowed, which the next search's end will say */
        fit->unended_rows = INT32_MAX;
    struct buffer *old = fit->centroids;
    fit->centroids = fit->moved;
    fit->moved = old;
    return moved;
}

/* Labels that have not changed give the same means to the bit, so tol 0 ends there too. */
static struct outcome converge(struct run *run, struct fit *fit)
{
    struct outcome outcome = {0};
    while (outcome.iterations < run->args->kmeans.max_iter && !outcome.converged && run_ok(run)) {
        outcome.converged = iterate(run, fit) <= fit->tolerance;
        outcome.iterations++;
        run->done += !fit->is_quiet;
    }
    fit_sweep(run, fit, ASSIGN | WITH_COSTS);
    outcome.inertia = clusters_total_cost(run, &fit->clusters);
    run->remarks->passes += (uint64_t)outcome.iterations + 1;
    return outcome;
}

static void begin(struct run *run, struct fit *fit)
{
    const struct gc_kmeans_args *args = &run->args->kmeans;
    const struct gc_layout *shape = &run->plan->outputs[OUT_CENTROIDS].layout;
    *fit = (struct fit){.clusters.counts = run->out[OUT_COUNTS]};
    fit_begin(run, fit, &args->points.layout, shape, &args->weights.layout);
    const struct clusters *c = &fit->clusters;
    if (c->weights && c->total_weight == 0)
        run_fail(run, GC_ERR_INVALID, "weights are all 0");
    fit->tolerance = args->tol > 0 ? args->tol * clusters_variance(run, c) : 0;
    if (run->in[IN_CENTROIDS]) {
        fit_take_centroids(run, fit, "init", &args->init.layout);
        return;
    }
    /* Seeding is slow enough that a NaN should be found first. */
    FOR_PIECES (piece, run, rows_in_pieces(run, IN_POINTS, &c->points, 1)) {
        struct row_set points = rows_of_piece(&c->points, &piece);
        rows_inspect(run, (struct measure){GC_SQEUCLIDEAN, c->real, .finite_only = true}, &points);
    }
}

static void warn_of_empty_clusters(struct run *run, const struct clusters *c)
{
    int64_t *counts = run_host(run, c->k * sizeof *counts);
    uint64_t used = 0;
    if (counts)
        run_read(run, counts, c->counts, 0, c->k * sizeof *counts);
    for (uint64_t label = 0; counts && label < c->k; label++)
        used += counts[label] > 0;
    if (used < c->k)
        run_warn(run,
                 "only %" PRIu64 " of the %" PRIu64
                 " clusters have points; there may be fewer distinct rows than k",
                 used, c->k);
}

static void run_kmeans(struct run *run)
{
    const struct gc_kmeans_args *args = &run->args->kmeans;
    struct fit fit;
    begin(run, &fit);
    struct clusters *c = &fit.clusters;
    const int64_t starts = run->in[IN_CENTROIDS]      ? 1
                           : args->n_init == GC_UNSET ? USUAL_STARTS
                                                      : args->n_init;
    if (run->in[IN_CENTROIDS] && args->n_init > 1)
        run_warn(run, "init is given, so there is one start and not %" PRId64, args->n_init);
    /* Multiplied, so that neighbouring seeds do not begin with neighbouring numbers. */
    const uint64_t mixed = ((uint64_t)args->seed + 1) * UINT64_C(0x9e3779b97f4a7c15);
    unsigned short random[3] = {mixed >> 16, mixed >> 32, mixed >> 48};

    struct outcome best = {0};
    fit.is_quiet = run->counts_rounds && !run->is_fed;
    for (int64_t start = 0; start < starts && run_ok(run); start++) {
        if (!fit.is_quiet) {
            run->done = (uint64_t)(start * args->max_iter);
            run->total = (uint64_t)(starts * args->max_iter);
        }
        if (!run->in[IN_CENTROIDS])
            clusters_seed(run, c, random, fit.centroids);
        const struct outcome outcome = converge(run, &fit);
        if (start > 0 && !(outcome.inertia < best.inertia))
            continue;
        best = outcome;
        run_copy(run, run->out[OUT_CENTROIDS], fit.centroids,
                 gc_layout_bytes(fit.search.base.layout));
        run_copy(run, run->out[OUT_LABELS], c->labels, c->n * sizeof(int64_t));
    }
    c->labels = run->out[OUT_LABELS];
    clusters_count(run, c);
    warn_of_empty_clusters(run, c);
    run_write(run, run->out[OUT_INERTIA], 0, &best.inertia, sizeof best.inertia);
    run_write(run, run->out[OUT_ITERATIONS], 0, &best.iterations, sizeof best.iterations);
    run_write(run, run->out[OUT_CONVERGED], 0, &best.converged, sizeof best.converged);
}

static bool kmeans_probe(int index, struct probe *probe)
{
    enum { N = PROBE_POINTS, K = PROBE_CLOUDS, D = PROBE_COLUMNS };
    struct gc_kmeans_args *args = &probe->args.kmeans;
    *args = (struct gc_kmeans_args){.k = K, .n_init = 1, .max_iter = 2};
    const float *points = fit_probe_clouds(probe, &args->points, &args->init);
    double *centroids = probe_expect(probe, OUT_CENTROIDS, (uint64_t)K * D);
    double *labels = probe_expect(probe, OUT_LABELS, N),
           *counts = probe_expect(probe, OUT_COUNTS, K);
    for (int i = 0; i < N; i++) {
        labels[i] = i % K;
        counts[i % K]++;
    }
    for (int cell = 0; cell < N * D; cell++)
        centroids[cell % (K * D)] += points[cell] / counts[cell / D % K];
    probe->tolerance = 0x1p-23;
    return index == 0;
}

static const struct variant *const variants[] = {NEAREST_VARIANTS(run_kmeans), NULL};

const struct op op_kmeans = {&gc_method_kmeans, kmeans_check, variants, kmeans_probe};
