#include "daemon/ops/kmeans/lloyd.h"

#include <math.h>

void lloyd_begin(struct run *run, struct lloyd *l)
{
    const struct clusters *c = &l->fit.clusters;
    l->outcomes = run_host(run, c->problem_count * sizeof *l->outcomes);
    fit_expect_passes(run, &l->fit);
    if (c->problem_count > 1) {
        l->is_live = run_host(run, c->k);
        l->live = run_scratch(run, c->k);
    }
}

/* Keeps the problems that have converged as they are. Returns whether there are others. */
static bool mark_live(struct run *run, struct lloyd *l)
{
    struct clusters *c = &l->fit.clusters;
    const uint64_t k = clusters_k(c);
    uint64_t count = 0;
    FOR_ON_HOST (p, run, c->problem_count)
        count += !l->outcomes[p].converged;
    if (count > 0 && count < c->problem_count) {
        FOR_ON_HOST (p, run, c->problem_count)
            memset(l->is_live + p * k, !l->outcomes[p].converged, k);
        run_write_later(run, l->live, 0, l->is_live, c->k);
        c->live = l->live;
        l->fit.is_live = l->is_live;
    }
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
    if (has_costs && !mark_live(run, l))
        return false;
    if (has_costs)
        fit_pass(run, &l->fit, MOVE_CENTROIDS);
    return true;
}

/* Labels that have not changed give the same means to the bit, so tol 0 ends there too. */
static bool iterate(struct run *run, struct lloyd *l)
{
    struct fit *fit = &l->fit;
    const struct clusters *c = &fit->clusters;
    fit_pass(run, fit, ASSIGN | MOVE_CENTROIDS);
    FOR_ON_HOST (p, run, c->problem_count)
        l->outcomes[p].iterations += !l->outcomes[p].converged;
    if (!repair(run, l))
        return false;
    FOR_ON_HOST (p, run, c->problem_count) {
        double moved;
        memcpy(&moved, &c->host_movements[p].moved_bits, sizeof moved);
        if (!l->outcomes[p].converged && !isfinite(moved))
            clusters_refuse_range(run);
        l->outcomes[p].converged |= moved <= l->args->tol * c->problems[p].variance;
    }
    fit_accept_move(run, fit);
    return mark_live(run, l);
}

void lloyd_converge(struct run *run, struct lloyd *l)
{
    struct clusters *c = &l->fit.clusters;
    FOR_ON_HOST (p, run, c->problem_count)
        l->outcomes[p] = (struct outcome){NAN};
    fit_restart(&l->fit);
    for (int64_t i = 0; i < l->args->max_iter && run_ok(run); i++) {
        const bool goes_on = iterate(run, l);
        run->done += !l->is_quiet;
        run->remarks->passes++;
        if (!goes_on)
            break;
    }
    c->live = NULL;
    l->fit.is_live = NULL;
    fit_pass(run, &l->fit, ASSIGN | WITH_COSTS);
    clusters_total_costs(run, c, l->fit.centroids);
    run->remarks->passes++;
}
