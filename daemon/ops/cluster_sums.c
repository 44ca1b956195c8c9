/* Half of a k-means iteration. Sums from several daemons add up to those of all their points. */
#include "daemon/ops/fit.h"
#include "daemon/ops/probe.h"

enum { OUT_SUMS, OUT_WEIGHTS, OUT_INERTIA };

static int cluster_sums_check(struct plan *plan, struct gc_error *err)
{
    const struct gc_cluster_sums_args *args = &plan->args->cluster_sums;
    const struct gc_layout *points = &args->points.layout, *centroids = &args->centroids.layout;
    if (rows_check("points", points, "centroids", centroids, err) < 0 ||
        fit_check(points, &args->weights, err) < 0)
        return err->code;
    if (points->shape[0] == 0 || centroids->shape[0] == 0)
        return gc_fail(err, GC_ERR_INVALID, "%s has no rows",
                       points->shape[0] ? "centroids" : "points");
    search_plan(plan, GC_SQEUCLIDEAN, points, centroids->shape[0], 1);
    plan->bytes = (double)(gc_layout_bytes(points) + gc_layout_bytes(centroids));
    plan->streamable = 1U << IN_POINTS;
    plan_output(plan, OUT_SUMS, GC_FLOAT64, 2, centroids->shape);
    plan_output(plan, OUT_WEIGHTS, GC_FLOAT64, 1, centroids->shape);
    plan_output(plan, OUT_INERTIA, GC_FLOAT64, 0, NULL);
    return 0;
}

static void run_cluster_sums(struct run *run)
{
    const struct gc_cluster_sums_args *args = &run->args->cluster_sums;
    struct gc_layout shape = run->plan->outputs[OUT_SUMS].layout;
    shape.dtype = rows_real_type(&args->points.layout, &args->centroids.layout);
    const uint64_t k = shape.shape[0], cells = gc_layout_count(&shape);
    struct fit fit = {.clusters = {.counts = run_scratch(run, k * sizeof(int64_t)),
                                   .carried = run_scratch(run, 2 * cells * sizeof(double))}};
    fit_begin(run, &fit, &args->points.layout, &shape, &args->weights.layout);
    fit_take_centroids(run, &fit, "centroids", &args->centroids.layout);
    fit_sweep(run, &fit, ASSIGN | WITH_COSTS | MOVE_CENTROIDS);
    const double inertia = clusters_total_cost(run, &fit.clusters);

    double *values = run_host(run, 2 * cells * sizeof *values);
    if (!values)
        return;
    run_read(run, values, fit.clusters.carried, 0, 2 * cells * sizeof *values);
    for (uint64_t cell = 0; cell < cells; cell++)
        values[cell] = values[2 * cell];
    run_write(run, run->out[OUT_SUMS], 0, values, cells * sizeof *values);
    for (uint64_t label = 0; label < k; label++)
        values[label] = fit.clusters.host_changes[label].weight;
    run_write(run, run->out[OUT_WEIGHTS], 0, values, k * sizeof *values);
    run_write(run, run->out[OUT_INERTIA], 0, &inertia, sizeof inertia);
}

static bool cluster_sums_probe(int index, struct probe *probe)
{
    struct gc_cluster_sums_args *args = &probe->args.cluster_sums;
    const float *points = fit_probe_clouds(probe, &args->points, &args->centroids);
    double *sums = probe_expect(probe, OUT_SUMS, (uint64_t)PROBE_CLOUDS * PROBE_COLUMNS);
    double *weights = probe_expect(probe, OUT_WEIGHTS, PROBE_CLOUDS);
    for (int i = 0; i < PROBE_POINTS; i++)
        weights[i % PROBE_CLOUDS]++;
    for (int cell = 0; cell < PROBE_POINTS * PROBE_COLUMNS; cell++)
        sums[cell % (PROBE_CLOUDS * PROBE_COLUMNS)] += points[cell];
    probe->tolerance = 1e-12;
    return index == 0;
}

static const struct variant *const variants[] = {NEAREST_VARIANTS(run_cluster_sums), NULL};

const struct op op_cluster_sums = {&gc_method_cluster_sums, cluster_sums_check, variants,
                                   cluster_sums_probe};
