/* The points' weights, and under cosine their scales. */
#include "daemon/ops/kmeans/clusters.h"

#include <float.h>
#include <math.h>

static void make_room(struct run *run, struct clusters *c)
{
    c->weights = run_scratch(run, c->n * sizeof(double));
    c->host_weights = run_host(run, c->n * sizeof(double));
}

static void read_given(struct run *run, struct clusters *c, struct view given)
{
    const struct gc_layout *layout = given.layout;
    const uint64_t count = gc_layout_count(layout);
    make_room(run, c);
    const int mark = run->scratch_count;
    void *bytes = run_host(run, gc_layout_bytes(layout));
    run_read(run, bytes, given.buffer, 0, gc_layout_bytes(layout));
    const uint64_t batch = layout->column_major && c->points.problem_rows ? layout->shape[0] : 1;
    FOR_ON_HOST (i, run, c->n) {
        const uint64_t row = i % count,
                       stored = row % (count / batch) * batch + row / (count / batch);
        const double weight = c->host_weights[i] =
            (double)gc_dtype_read(layout->dtype, bytes, stored);
        if (!(weight >= 0) || isinf(weight))
            run_fail(run, GC_ERR_INVALID,
                     "weights has %g at %s; each must be finite and not negative", weight,
                     rows_place_text(&c->points, row).text);
    }
    run_release(run, mark);
}

static void find_scales(struct run *run, struct clusters *c)
{
    c->scales = run_scratch(run, c->n * sizeof(double));
    const int mark = run->scratch_count;
    FOR_PIECES (piece, run, rows_in_pieces(run, &c->points, 1)) {
        struct row_set points = rows_of_piece(&c->points, &piece);
        rows_inspect(run, (struct measure){GC_COSINE, GC_FLOAT64, .finite_only = true}, &points);
        run_copy(run, c->scales, piece.first * sizeof(double), points.scales,
                 piece.count * sizeof(double));
    }
    run_release(run, mark);
}

/* A row of zeros is as far from one centroid as from another, so it has no say in where they go. */
static void discount_blanks(struct run *run, struct clusters *c)
{
    double *scales = run_host(run, c->n * sizeof *scales);
    bool has_blanks = false;
    run_read(run, scales, c->scales, 0, c->n * sizeof *scales);
    FOR_ON_HOST (i, run, c->n)
        has_blanks |= scales[i] == 0;
    if (has_blanks && !c->weights) {
        make_room(run, c);
        FOR_ON_HOST (i, run, c->n)
            c->host_weights[i] = 1;
    }
    FOR_ON_HOST (i, run, has_blanks ? c->n : 0)
        if (scales[i] == 0) {
            c->problems[i / clusters_n(c)].blank_weight += c->host_weights[i];
            c->host_weights[i] = 0;
        }
}

void clusters_take_weights(struct run *run, struct clusters *c, struct view given)
{
    const uint64_t n = clusters_n(c);
    if (given.layout)
        read_given(run, c, given);
    if (c->metric == GC_COSINE) {
        find_scales(run, c);
        discount_blanks(run, c);
    }
    FOR_ON_HOST (p, run, c->problem_count) {
        c->problems[p].total_weight = c->weights ? 0 : (double)n;
        FOR_ON_HOST (i, run, c->weights ? n : 0)
            c->problems[p].total_weight += c->host_weights[p * n + i];
    }
    if (c->weights)
        run_write(run, c->weights, 0, c->host_weights, c->n * sizeof(double));
}

static void rescale(struct run *run, const struct clusters *c, uint64_t p)
{
    const uint64_t n = clusters_n(c);
    struct problem *problem = &c->problems[p];
    double *weights = c->host_weights + p * n, largest = 0;
    FOR_ON_HOST (i, run, n)
        largest = fmax(largest, weights[i]);
    if (largest == 0) {
        run_fail(run, GC_ERR_INVALID, "%s%s", rows_problem_text(&c->points, p).text,
                 problem->blank_weight > 0
                     ? "the points that have weight are all zeros, which have no direction"
                     : "weights are all 0");
        return;
    }
    problem->weight_exponent = ilogb(largest);
    problem->total_weight = 0;
    FOR_ON_HOST (i, run, n)
        if (weights[i] > 0)
            problem->total_weight += weights[i] =
                fmax(ldexp(weights[i], -problem->weight_exponent), DBL_MIN);
}

void clusters_rescale_weights(struct run *run, const struct clusters *c)
{
    bool has_changed = false;
    FOR_ON_HOST (p, run, c->weights ? c->problem_count : 0)
        if (!(c->problems[p].total_weight > 0x1p-16 && c->problems[p].total_weight < 0x1p64)) {
            rescale(run, c, p);
            has_changed = true;
        }
    if (has_changed)
        run_write(run, c->weights, 0, c->host_weights, c->n * sizeof(double));
}
