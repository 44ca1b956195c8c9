#include "daemon/ops/kmeans/fit.h"

#include "daemon/ops/kmeans/batch.h"
#include "daemon/ops/kmeans/gather.h"
#include "daemon/ops/primitives/transpose.h"

#include <inttypes.h>

struct gc_layout fit_flattened(const struct gc_layout *rows)
{
    return rows->ndim == 3 && !rows->bricks
               ? (struct gc_layout){rows->dtype,
                                    2,
                                    {rows->shape[0] * rows->shape[1], rows->shape[2]}}
               : *rows;
}

int fit_check(const struct gc_layout *points, const struct gc_array *weights, enum gc_metric metric,
              struct gc_error *err)
{
    const uint64_t n = fit_flattened(points).shape[0];
    const struct gc_layout *layout = &weights->layout;
    struct gc_layout wanted = *points;
    wanted.ndim--;
    if (metric != GC_SQEUCLIDEAN && metric != GC_COSINE)
        return gc_fail(err, GC_ERR_INVALID, "metric is %s, but k-means takes sqeuclidean or cosine",
                       gc_metric_names[metric]);
    if (n > INT32_MAX)
        return gc_fail(err, GC_ERR_TOO_LARGE, "points has %" PRIu64 " rows; the limit is 2^31 - 1",
                       n);
    if (weights->place.form &&
        (layout->ndim < wanted.ndim || layout->bricks || gc_layout_count(layout) != n ||
         memcmp(layout->shape, wanted.shape, wanted.ndim * sizeof *wanted.shape) != 0))
        return gc_fail(err, GC_ERR_INVALID,
                       "weights must be %s, one for each point, but its shape is %s",
                       gc_shape_text(&wanted).text, gc_shape_text(layout).text);
    return 0;
}

/* An input as one set of rows, with its layout in `flat`. */
static struct row_set set_of(struct run *run, const char *name, struct view input, bool transposes,
                             struct gc_layout *flat)
{
    const bool is_batch = input.layout->ndim == 3;
    const uint64_t problem_rows = is_batch ? input.layout->shape[1] : 0;
    if (transposes || is_batch)
        input = transpose_to_rows(run, input, flat);
    *flat = fit_flattened(input.layout);
    input.layout = flat;
    struct row_set set = row_set_of(name, input);
    set.problem_rows = problem_rows;
    return set;
}

void fit_inspect_points(struct run *run, const struct fit *fit)
{
    const struct clusters *c = &fit->clusters;
    FOR_PIECES (piece, run, rows_in_pieces(run, &c->points, 1)) {
        struct row_set points = rows_of_piece(&c->points, &piece);
        rows_inspect(run, (struct measure){GC_SQEUCLIDEAN, c->real, .finite_only = true}, &points);
    }
}

static void copy_points(struct run *run, struct fit *fit, uint64_t copies)
{
    struct clusters *c = &fit->clusters;
    const uint64_t n = c->points.rows.count;
    struct buffer *all = run_scratch(run, copies * n * c->points.columns * gc_dtype_size(c->real));
    gather_rows(run, &c->points, c->real, (struct choice){NULL, copies * n, 0, n}, all);
    c->points = gathered_set(c, all, copies * n, &fit->point_layout);
}

void fit_begin(struct run *run, struct fit *fit, const struct call *call, uint64_t copies)
{
    struct clusters *c = &fit->clusters;
    const struct view points = call->in[IN_POINTS];
    /* Means are summed row by row, which in F order touches a line of memory for each value. */
    const bool transposes = points.layout->column_major && call->plan->repeats && !points.stream &&
                            gc_layout_bytes(points.layout) <= run->device->budget_bytes / 4;
    c->points = set_of(run, "points", points, transposes, &fit->point_layout);
    c->problem_count = points.layout->ndim == 3 ? points.layout->shape[0] : copies;
    if (c->problem_count > 1)
        fit_inspect_points(run, fit);
    if (copies > 1)
        copy_points(run, fit, copies);
    c->n = c->points.rows.count;
    c->are_small =
        batch_is_of_small_problems(run->device, c->metric, clusters_n(c), c->k, c->points.columns);
    c->k *= c->problem_count;
    c->in_groups = run->device->is_gpu || search_is_for_gpus(call->variant);
    c->problems = run_host(run, c->problem_count * sizeof *c->problems);
    c->labels = run_scratch(run, c->n * sizeof(int64_t));
    c->costs = run_scratch(run, c->n * sizeof(double));
    c->counts = run_scratch(run, c->k * sizeof(int64_t));
    fit->call = call;
    fit->search = (struct search){c->points,
                                  gathered_set(c, NULL, c->k, &fit->centroid_layout),
                                  c->metric,
                                  .k = 1,
                                  .full_queries = view_full_size(points, c->n),
                                  .base_moves = !points.stream,
                                  .repeats = call->plan->repeats,
                                  .queries_are_scratch = transposes,
                                  .distance_dtype = GC_FLOAT64};
    fit->search.base.name = "centroids";
    fit->centroids = run_scratch(run, rows_bytes(&fit->search.base));
    fit->moved = run_scratch(run, rows_bytes(&fit->search.base));
    clusters_take_weights(run, c, call->in[IN_WEIGHTS]);
    if (!points.stream && c->problem_count == 1)
        searcher_prepare(run, &fit->searcher, call->variant, call->knobs, fit->search);
    if (c->problem_count > 1)
        fit->batch_tables = batch_take_tables(run, c);
    clusters_begin(run, c);
}

void fit_take_centroids(struct run *run, struct fit *fit, const char *name)
{
    const struct measure measure = {GC_SQEUCLIDEAN, fit->clusters.real, .finite_only = true};
    struct gc_layout flat;
    struct row_set given = set_of(run, name, fit->call->in[IN_CENTROIDS], false, &flat);
    rows_inspect(run, measure, &given);
    run_copy(run, fit->centroids, 0, rows_packed(run, measure, &given),
             rows_bytes(&fit->search.base));
}

void fit_expect_passes(struct run *run, struct fit *fit)
{
    const struct clusters *c = &fit->clusters;
    if (searcher_follows_moves(&fit->searcher))
        fit->has_moved = run_host(run, c->k * sizeof *fit->has_moved);
    else
        fit->shortlists = shortlists_new(run, c, view_full_size(fit->call->in[IN_POINTS], c->n));
    if (!c->points.stream && c->problem_count == 1 && clusters_sum_slowly(run, c)) {
        fit->summed = run_scratch(run, c->n * sizeof(uint32_t));
        fit->changed = run_scratch(run, c->k);
    }
}

void fit_accept_move(struct run *run, struct fit *fit)
{
    const struct clusters *c = &fit->clusters;
    shortlists_note_move(run, &fit->shortlists, c);
    uint64_t moved = 0;
    FOR_ON_HOST (label, run, fit->has_moved ? c->k : 0)
        moved += fit->has_moved[label] = clusters_squared_move(c, label) != 0;
    fit->sums_all = fit->has_moved && moved >= c->k - c->k / 8;
    if (fit->changed && fit->has_summed)
        run_fill(run, fit->changed, 0, 0, c->k);
    struct buffer *old = fit->centroids;
    fit->centroids = fit->moved;
    fit->moved = old;
}

void fit_restart(struct fit *fit)
{
    fit_distrust_labels(fit);
    fit->has_summed = false;
    fit->sums_all = fit->has_moved != NULL;
}

void fit_distrust_labels(struct fit *fit)
{
    shortlists_forget(&fit->shortlists);
    fit->knows_move = false;
}

/* Points that stay on the device have one searcher, which is prepared once. */
static void search(struct run *run, struct fit *fit, const struct clusters *part, bool with_costs)
{
    struct buffer *costs = with_costs ? part->costs : NULL;
    if (fit->clusters.points.stream) {
        struct search piece = fit->search;
        piece.queries = part->points;
        search_once(run, fit->call->variant, fit->call->knobs, piece, part->labels, costs);
        return;
    }
    searcher_move_base(&fit->searcher, fit->centroids, fit->knows_move ? fit->has_moved : NULL);
    fit->knows_move = true;
    searcher_search(run, &fit->searcher, part->labels, costs);
    /* Once every label is a valid one, finishing can wait for the pass that gives costs. */
    fit->unended_rows += part->n;
    if (!fit->has_labels || with_costs || fit->unended_rows > INT32_MAX) {
        searcher_finish(run, &fit->searcher);
        fit->unended_rows = 0;
    }
    fit->has_labels = true;
}

static void assign(struct run *run, struct fit *fit, struct clusters *part, bool with_costs)
{
    const struct row_set *centroids = &fit->search.base;
    if (part->problem_count > 1) {
        batch_assign(run, part, centroids, fit->is_live, fit->batch_tables);
    } else if (!shortlists_assign(run, &fit->shortlists, part, centroids)) {
        search(run, fit, part, with_costs);
        return;
    }
    if (with_costs)
        clusters_measure_costs(run, part, centroids);
}

static void mark_changes(struct run *run, struct fit *fit, struct clusters *part)
{
    if (fit->sums_all) {
        fit->has_summed = false;
        return;
    }
    if (!fit->has_summed)
        run_fill(run, fit->changed, 0, 1, part->k);
    clusters_mark_changes(run, part, !fit->has_summed, fit->summed, fit->changed);
    fit->has_summed = true;
    part->live = fit->changed;
}

void fit_pass(struct run *run, struct fit *fit, unsigned tasks)
{
    const struct clusters *c = &fit->clusters;
    fit->search.base.buffer = fit->centroids;
    FOR_PIECES (piece, run, rows_in_pieces(run, &c->points, 0)) {
        struct clusters part = clusters_of_piece(run, c, &piece);
        if (tasks & ASSIGN)
            assign(run, fit, &part, tasks & WITH_COSTS);
        if (tasks & MOVE_CENTROIDS && fit->changed)
            mark_changes(run, fit, &part);
        if (tasks & MOVE_CENTROIDS)
            clusters_move(run, &part, fit->centroids, fit->moved);
    }
    if (!(tasks & MOVE_CENTROIDS))
        return;
    if (c->metric == GC_COSINE)
        clusters_normalise(run, c, fit->centroids, fit->moved);
    if (fit->has_moved || fit->shortlists.lists)
        clusters_fetch_changes(run, c);
    clusters_total_changes(run, c);
}
