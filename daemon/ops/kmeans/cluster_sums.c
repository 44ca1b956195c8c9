/* Half of a k-means iteration. Sums from several daemons add up to those of all their points. */
#include "daemon/ops/kmeans/fit.h"

#include <math.h>

enum { OUT_SUMS, OUT_WEIGHTS, OUT_INERTIA };

static int cluster_sums_check(struct plan *plan, struct gc_error *err)
{
    const struct gc_cluster_sums_args *args = &plan->args->cluster_sums;
    const struct gc_layout *points = &args->points.layout, *centroids = &args->centroids.layout;
    if (rows_check("points", points, "centroids", centroids, err) < 0 ||
        fit_check(points, &args->weights, args->metric, err) < 0)
        return err->code;
    if (points->shape[0] == 0 || centroids->shape[0] == 0)
        return gc_fail(err, GC_ERR_INVALID, "%s has no rows",
                       points->shape[0] ? "centroids" : "points");
    plan->bytes = (double)(gc_layout_bytes(points) + gc_layout_bytes(centroids));
    plan->streamable = 1U << IN_POINTS;
    plan_output(plan, OUT_SUMS, GC_FLOAT64, 2, centroids->shape);
    plan_output(plan, OUT_WEIGHTS, GC_FLOAT64, 1, centroids->shape);
    plan_output(plan, OUT_INERTIA, GC_FLOAT64, 0, NULL);
    search_plan(plan);
    return 0;
}

static void cluster_sums_run(struct run *run, const struct call *call)
{
    const struct gc_cluster_sums_args *args = &call->plan->args->cluster_sums;
    const uint64_t k = args->centroids.layout.shape[0],
                   cells = gc_layout_count(&args->centroids.layout);
    struct fit fit = {
        .clusters = {.k = k,
                     .metric = args->metric,
                     .real = rows_real_type(&args->points.layout, &args->centroids.layout),
                     .carried = run_scratch(run, 2 * cells * sizeof(double))}};
    fit_begin(run, &fit, call, 1);
    fit_take_centroids(run, &fit, "centroids");
    fit_pass(run, &fit, ASSIGN | WITH_COSTS | MOVE_CENTROIDS);
    clusters_total_costs(run, &fit.clusters, fit.centroids);

    double *values = run_host(run, 2 * cells * sizeof *values);
    if (!values)
        return;
    const double inertia = fit.clusters.problems->cost + fit.clusters.problems->blank_weight;
    clusters_fetch_changes(run, &fit.clusters);
    run_read(run, values, fit.clusters.carried, 0, 2 * cells * sizeof *values);
    FOR_ON_HOST (cell, run, cells) {
        if (!isfinite(values[2 * cell]) || !isfinite(values[2 * cell + 1]))
            clusters_refuse_range(run);
        values[cell] = values[2 * cell];
    }
    run_write(run, call->out[OUT_SUMS].buffer, 0, values, cells * sizeof *values);
    FOR_ON_HOST (label, run, k)
        values[label] = fit.clusters.host_changes[label].weight;
    run_write(run, call->out[OUT_WEIGHTS].buffer, 0, values, k * sizeof *values);
    run_write(run, call->out[OUT_INERTIA].buffer, 0, &inertia, sizeof inertia);
}

static struct search_shape cluster_sums_search_shape(const struct plan *plan)
{
    return (struct search_shape){plan->args->cluster_sums.points.layout,
                                 plan->outputs[OUT_SUMS].layout.shape[0],
                                 plan->args->cluster_sums.metric,
                                 1,
                                 .base_moves = true,
                                 .base_dtype = plan->args->cluster_sums.centroids.layout.dtype};
}

const struct op op_cluster_sums = {&gc_method_cluster_sums, &nearest_family,
                                   cluster_sums_check,      cluster_sums_run,
                                   &cluster_sums_test,      cluster_sums_search_shape};
