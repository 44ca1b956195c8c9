#include "daemon/ops/fit.h"

#include "daemon/ops/probe.h"
#include "daemon/ops/turn.h"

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

static void take_weights(struct run *run, struct clusters *c, const struct gc_layout *layout)
{
    double *weights = c->host_weights = run_host(run, c->n * sizeof *weights);
    if (!weights)
        return;
    run_read(run, weights, run->in[IN_WEIGHTS], 0, gc_layout_bytes(layout));
    for (uint64_t i = c->n; i-- > 0;) /* widened in place, so from the end */
        c->total_weight += weights[i] = (double)gc_dtype_read(layout->dtype, weights, i);
    for (uint64_t i = 0; i < c->n && run_ok(run); i++)
        if (!(weights[i] >= 0) || isinf(weights[i]))
            run_fail(run, GC_ERR_INVALID,
                     "weights has %g at row %" PRIu64 "; each must be finite and not negative",
                     weights[i], i);
    c->weights = run_scratch(run, c->n * sizeof *weights);
    run_write(run, c->weights, 0, weights, c->n * sizeof *weights);
}

void fit_begin(struct run *run, struct fit *fit, const struct gc_layout *points,
               const struct gc_layout *centroids, const struct gc_layout *weights)
{
    struct clusters *c = &fit->clusters;
    c->points = row_set_of("points", points, run->in[IN_POINTS]);
    /* Means are summed row by row, which in F order touches a line of memory for each value. */
    const bool turns = points->column_major && run->plan->repeats && !run->is_fed &&
                       gc_layout_bytes(points) <= run->device->budget_bytes / 4;
    if (turns) {
        fit->turned = *points;
        struct buffer *turned = turn_to_rows(run, &fit->turned, run->in[IN_POINTS]);
        c->points = row_set_of("points", &fit->turned, turned);
    }
    c->n = points->shape[0];
    c->k = centroids->shape[0];
    c->real = centroids->dtype;
    const struct screen_choice *choice = run->variant->detail;
    c->in_groups = run->device->is_gpu || choice->layout == IN_BANDS;
    c->labels = run_scratch(run, c->n * sizeof(int64_t));
    c->costs = run_scratch(run, c->n * sizeof(double));
    fit->centroids = run_scratch(run, gc_layout_bytes(centroids));
    fit->moved = run_scratch(run, gc_layout_bytes(centroids));
    fit->search = (struct search){c->points,
                                  row_set_of("centroids", centroids, NULL),
                                  GC_SQEUCLIDEAN,
                                  .k = 1,
                                  .base_moves = !run->is_fed,
                                  .queries_are_scratch = turns,
                                  .distance_dtype = GC_FLOAT64};
    if (run->in[IN_WEIGHTS])
        take_weights(run, c, weights);
    if (!run->is_fed)
        search_begin(run, &fit->search);
    clusters_begin(run, c);
}

void fit_take_centroids(struct run *run, struct fit *fit, const char *name,
                        const struct gc_layout *layout)
{
    const struct measure measure = {GC_SQEUCLIDEAN, fit->clusters.real, .finite_only = true};
    struct row_set given = row_set_of(name, layout, run->in[IN_CENTROIDS]);
    rows_inspect(run, measure, &given);
    run_copy(run, fit->centroids, rows_packed(run, measure, &given), rows_bytes(&fit->search.base));
}

/* Points that stay on the device are made ready for the search once. */
void fit_sweep(struct run *run, struct fit *fit, unsigned tasks)
{
    const struct clusters *c = &fit->clusters;
    /* Once every label is a valid one, the search's end can wait for the sweep that gives costs. */
    const bool defers = fit->has_labels && !run->is_fed;
    fit->search.base.buffer = fit->centroids;
    FOR_PIECES (piece, run, rows_in_pieces(run, IN_POINTS, &c->points, 0)) {
        const struct clusters part = clusters_of_piece(run, c, &piece);
        struct search search = fit->search;
        search.queries = part.points;
        if ((tasks & ASSIGN) && run->is_fed)
            search_begin(run, &search);
        if (tasks & ASSIGN)
            search_run(run, &search, part.labels, tasks & WITH_COSTS ? part.costs : NULL);
        if ((tasks & ASSIGN) && !defers)
            search_end(run, &search);
        if (tasks & MOVE_CENTROIDS)
            clusters_move(run, &part, fit->centroids, fit->moved);
    }
    if ((tasks & MOVE_CENTROIDS) && run_ok(run))
        run_read(run, c->host_changes, c->changes, 0, c->change_count * sizeof *c->host_changes);
    fit->unended_rows += defers && (tasks & ASSIGN) ? c->n : 0;
    if (fit->unended_rows > (tasks & WITH_COSTS ? 0 : INT32_MAX)) {
        search_end(run, &fit->search);
        fit->unended_rows = 0;
    }
    fit->has_labels = true;
}

const float *fit_probe_clouds(struct probe *probe, struct gc_array *points,
                              struct gc_array *centroids)
{
    float *values = probe_input(
        probe, points, (struct gc_layout){.ndim = 2, .shape = {PROBE_POINTS, PROBE_COLUMNS}});
    for (int i = 0; i < PROBE_POINTS; i++)
        values[i * PROBE_COLUMNS + i % PROBE_CLOUDS] += 50;
    *centroids = *points;
    centroids->layout.shape[0] = PROBE_CLOUDS;
    return values;
}
