#include "daemon/ops/kmeans/fit.h"

#include "daemon/ops/primitives/transpose.h"

#include <inttypes.h>
#include <math.h>

int fit_check(const struct gc_layout *points, const struct gc_array *weights, struct gc_error *err)
{
    const uint64_t n = points->shape[0];
    const struct gc_layout *layout = &weights->layout;
    if (n > INT32_MAX)
        return gc_fail(err, GC_ERR_TOO_LARGE, "points has %" PRIu64 " rows; the limit is 2^31 - 1",
                       n);
    if (weights->place.form && (layout->ndim == 0 || layout->bricks || layout->shape[0] != n ||
                                gc_layout_count(layout) != n))
        return gc_fail(err, GC_ERR_INVALID,
                       "weights must be [%" PRIu64 "], one for each point, but its shape is %s", n,
                       gc_shape_text(layout).text);
    return 0;
}

static void take_weights(struct run *run, struct clusters *c, struct view given)
{
    const struct gc_layout *layout = given.layout;
    c->weights = run_scratch(run, c->n * sizeof(double));
    double *weights = c->host_weights = run_host(run, c->n * sizeof *weights);
    run_read(run, weights, given.buffer, 0, gc_layout_bytes(layout));
    FOR_ON_HOST (done, run, c->n) {
        const uint64_t i = c->n - 1 - done; /* widened in place, so from the end */
        c->total_weight += weights[i] = (double)gc_dtype_read(layout->dtype, weights, i);
    }
    FOR_ON_HOST (i, run, c->n)
        if (!(weights[i] >= 0) || isinf(weights[i]))
            run_fail(run, GC_ERR_INVALID,
                     "weights has %g at row %" PRIu64 "; each must be finite and not negative",
                     weights[i], i);
    run_write(run, c->weights, 0, weights, c->n * sizeof *weights);
}

void fit_begin(struct run *run, struct fit *fit, const struct call *call,
               const struct gc_layout *centroids)
{
    struct clusters *c = &fit->clusters;
    const struct view points = call->in[IN_POINTS];
    /* Means are summed row by row, which in F order touches a line of memory for each value. */
    const bool transposes = points.layout->column_major && call->plan->repeats && !points.stream &&
                            gc_layout_bytes(points.layout) <= run->device->budget_bytes / 4;
    c->points = row_set_of("points",
                           transposes ? transpose_to_rows(run, points, &fit->transposed) : points);
    c->n = points.layout->shape[0];
    c->k = centroids->shape[0];
    c->real = centroids->dtype;
    c->in_groups = run->device->is_gpu || search_is_for_gpus(call->variant);
    c->labels = run_scratch(run, c->n * sizeof(int64_t));
    c->costs = run_scratch(run, c->n * sizeof(double));
    fit->call = call;
    fit->centroids = run_scratch(run, gc_layout_bytes(centroids));
    fit->moved = run_scratch(run, gc_layout_bytes(centroids));
    fit->search = (struct search){c->points,
                                  row_set_of("centroids", (struct view){centroids}),
                                  GC_SQEUCLIDEAN,
                                  .k = 1,
                                  .base_moves = !points.stream,
                                  .repeats = call->plan->repeats,
                                  .queries_are_scratch = transposes,
                                  .distance_dtype = GC_FLOAT64};
    if (call->in[IN_WEIGHTS].layout)
        take_weights(run, c, call->in[IN_WEIGHTS]);
    if (!points.stream)
        searcher_prepare(run, &fit->searcher, call->variant, call->knobs, fit->search);
    clusters_begin(run, c);
}

void fit_take_centroids(struct run *run, struct fit *fit, const char *name)
{
    const struct measure measure = {GC_SQEUCLIDEAN, fit->clusters.real, .finite_only = true};
    struct row_set given = row_set_of(name, fit->call->in[IN_CENTROIDS]);
    rows_inspect(run, measure, &given);
    run_copy(run, fit->centroids, 0, rows_packed(run, measure, &given),
             rows_bytes(&fit->search.base));
}

/* Points that stay on the device have one searcher, which is prepared once. */
static void assign(struct run *run, struct fit *fit, const struct clusters *part, bool with_costs)
{
    struct buffer *costs = with_costs ? part->costs : NULL;
    if (fit->clusters.points.stream) {
        struct search search = fit->search;
        search.queries = part->points;
        search.base.buffer = fit->centroids;
        search_once(run, fit->call->variant, fit->call->knobs, search, part->labels, costs);
        return;
    }
    searcher_move_base(&fit->searcher, fit->centroids);
    searcher_search(run, &fit->searcher, part->labels, costs);
    /* Once every label is a valid one, finishing can wait for the pass that gives costs. */
    fit->unended_rows += part->n;
    if (!fit->has_labels || with_costs || fit->unended_rows > INT32_MAX) {
        searcher_finish(run, &fit->searcher);
        fit->unended_rows = 0;
    }
    fit->has_labels = true;
}

void fit_pass(struct run *run, struct fit *fit, unsigned tasks)
{
    const struct clusters *c = &fit->clusters;
    FOR_PIECES (piece, run, rows_in_pieces(run, &c->points, 0)) {
        const struct clusters part = clusters_of_piece(run, c, &piece);
        if (tasks & ASSIGN)
            assign(run, fit, &part, tasks & WITH_COSTS);
        if (tasks & MOVE_CENTROIDS)
            clusters_move(run, &part, fit->centroids, fit->moved);
    }
    if (tasks & MOVE_CENTROIDS)
        run_read(run, c->host_changes, c->changes, 0, c->change_count * sizeof *c->host_changes);
}
