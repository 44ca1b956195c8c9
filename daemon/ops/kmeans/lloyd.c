#include "daemon/ops/kmeans/lloyd.h"

#include <math.h>

#define ITERATIONS_AHEAD                                                                           \
    5 /* of the host; those after the last problem has converged are wasted                        \
       */

void lloyd_begin(struct run *run, struct lloyd *l)
{
    const struct clusters *c = &l->fit.clusters;
    l->outcomes = run_host(run, c->problem_count * sizeof *l->outcomes);
    fit_expect_passes(run, &l->fit);
    if (c->problem_count > 1) {
        l->is_live = run_host(run, c->k);
        l->live = run_scratch(run, c->k);
    }
    if (c->problem_count > 1 && c->are_small) {
        l->host_standings = run_host(run, c->problem_count * sizeof *l->host_standings);
        l->standings = run_scratch(run, c->problem_count * sizeof *l->host_standings);
        l->needs_host = run_scratch(run, sizeof(uint32_t));
    }
}

static void write_live(struct run *run, struct lloyd *l)
{
    struct clusters *c = &l->fit.clusters;
    const uint64_t k = clusters_k(c);
    FOR_ON_HOST (p, run, c->problem_count)
        memset(l->is_live + p * k, !l->outcomes[p].converged, k);
    run_write_later(run, l->live, 0, l->is_live, c->k);
    c->live = l->live;
    l->fit.is_live = l->is_live;
}

static uint64_t count_live(struct run *run, const struct lloyd *l)
{
    uint64_t count = 0;
    FOR_ON_HOST (p, run, l->fit.clusters.problem_count)
        count += !l->outcomes[p].converged;
    return count;
}

/* Keeps the problems that have converged as they are. Returns whether there are others. */
static bool mark_live(struct run *run, struct lloyd *l)
{
    const uint64_t count = count_live(run, l);
    if (count > 0 && count < l->fit.clusters.problem_count)
        write_live(run, l);
    return count > 0;
}

/* Gives points to empty clusters, and moves the centroids again. Returns whether any problem goes
 * on. */
static bool repair(struct run *run, struct lloyd *l)
{
    const struct clusters *c = &l->fit.clusters;
    bool has_costs = false;
    FOR_ON_HOST (p, run, c->problem_count) {
        if (l->outcomes[p].converged || c->host_movements[p].empty_clusters == 0)
            continue;
        if (!has_costs) {
            clusters_fetch_changes(run, c);
            fit_distrust_labels(&l->fit);
            fit_pass(run, &l->fit, ASSIGN | WITH_COSTS);
            fit_distrust_labels(&l->fit);
            run_wait(run); /* for the changes, whose weights say which clusters are empty */
            has_costs = true;
        }
        const double cost = clusters_fill_empty(run, c, p);
        if (!isfinite(cost))
            clusters_refuse_range(run);
        /* Every iteration lowers the cost, unless all that moves is the rounding of the means. That
         * can hand equal rows from one cluster to another for ever. */
        l->outcomes[p].converged = cost == 0 || cost >= l->outcomes[p].last_cost;
        l->outcomes[p].last_cost = cost;
    }
    l->has_repaired = has_costs;
    if (has_costs && !mark_live(run, l))
        return false;
    if (has_costs)
        fit_pass(run, &l->fit, MOVE_CENTROIDS);
    return true;
}

/* Labels that have not changed give the same means to the bit, so tol 0 ends there too. */
static void iterate(struct run *run, struct lloyd *l)
{
    struct fit *fit = &l->fit;
    const struct clusters *c = &fit->clusters;
    fit_pass(run, fit, ASSIGN | MOVE_CENTROIDS);
    FOR_ON_HOST (p, run, c->problem_count)
        l->outcomes[p].iterations += !l->outcomes[p].converged;
    if (!repair(run, l))
        return;
    FOR_ON_HOST (p, run, c->problem_count) {
        double moved;
        memcpy(&moved, &c->host_movements[p].moved_bits, sizeof moved);
        if (!l->outcomes[p].converged && !isfinite(moved))
            clusters_refuse_range(run);
        l->outcomes[p].converged |= moved <= l->args->tol * c->problems[p].variance;
    }
    fit_accept_move(run, fit);
    mark_live(run, l);
}

/* Up to `most` iterations with no wait for the host. Returns how many there were, which is fewer
 * once all have converged, or the next has a cluster to repair. */
static int64_t iterate_ahead(struct run *run, struct lloyd *l, int64_t most)
{
    struct fit *fit = &l->fit;
    struct clusters *c = &fit->clusters;
    const uint64_t bytes = c->problem_count * sizeof *l->host_standings;
    FOR_ON_HOST (p, run, c->problem_count) {
        l->host_standings[p] = (struct standing){0};
        memcpy(&l->host_standings[p].tolerance_bits,
               &(double){l->args->tol * c->problems[p].variance}, sizeof(double));
    }
    run_write_later(run, l->standings, 0, l->host_standings, bytes);
    run_fill(run, c->needs_host = l->needs_host, 0, 0, sizeof(uint32_t));
    write_live(run, l);
    for (int64_t i = 0; i < most; i++) {
        fit_pass(run, fit, ASSIGN | MOVE_CENTROIDS);
        FOR_STEPS (step, run, .total = c->problem_count, .granule = run->device->compute_units,
                   .bytes = (double)(clusters_k(c) * c->points.columns) + 256)
            RUN_LAUNCH(run, &c->program, &kernel_decide_convergence, step.count, c->mean_group,
                       .movements = c->movements, .needs_host = c->needs_host, .k = clusters_k(c),
                       .columns = c->points.columns, .first_problem = step.first,
                       .old = fit->centroids, .moved = fit->moved, .live = l->live,
                       .standings = l->standings);
        fit_accept_move(run, fit);
    }
    c->needs_host = NULL;
    run_read(run, l->host_standings, l->standings, 0, bytes);
    int64_t count = 0;
    FOR_ON_HOST (p, run, c->problem_count) {
        const struct standing *standing = &l->host_standings[p];
        l->outcomes[p].iterations += standing->iterations;
        l->outcomes[p].converged |= standing->has_converged;
        count = (int64_t)clamp_u64(standing->iterations, count, most);
    }
    if (count < most)
        write_live(run, l);
    return count;
}

void lloyd_converge(struct run *run, struct lloyd *l)
{
    struct clusters *c = &l->fit.clusters;
    FOR_ON_HOST (p, run, c->problem_count)
        l->outcomes[p] = (struct outcome){NAN};
    fit_restart(&l->fit);
    l->has_repaired = false;
    for (int64_t left = l->args->max_iter; left > 0 && run_ok(run) && count_live(run, l);) {
        const int64_t most =
            l->standings && !l->has_repaired ? (int64_t)min_u64(left, ITERATIONS_AHEAD) : 0;
        int64_t count = most ? iterate_ahead(run, l, most) : 0;
        if ((most == 0 || count < most) && count_live(run, l)) {
            iterate(run, l);
            count++;
        }
        left -= count;
        run->done += l->is_quiet ? 0 : count;
        run->remarks->passes += count;
    }
    c->live = NULL;
    l->fit.is_live = NULL;
    fit_pass(run, &l->fit, ASSIGN | WITH_COSTS);
    clusters_total_costs(run, c, l->fit.centroids);
    run->remarks->passes++;
}
