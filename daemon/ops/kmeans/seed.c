/* Greedy k-means++ (Arthur and Vassilvitskii): each centre is the best of a few points, drawn in
 * proportion to their cost. The kernel's half is kernels/kmeans/seed.h. */
#include "daemon/ops/kmeans/clusters.h"
#include "daemon/ops/primitives/addressing.h"
#include "daemon/ops/primitives/band.h"
#include "daemon/ops/primitives/exact.h"

#include <math.h>

#define MOST_BLOCKS 2048
#define MOST_WHOLE_COLUMNS 65536 /* that one work-item or subgroup measures */
#define SLICE_COLUMNS 4096

struct seeder {
    const struct clusters *c;
    uint64_t block_rows, blocks;
    uint64_t first_centre;
    struct buffer *sums, *gains;
    double *host_sums, *block_costs;
    unsigned short *random;
};

static double sum_of(const double *values, uint64_t count)
{
    double total = 0;
    for (uint64_t i = 0; i < count; i++)
        total += values[i];
    return total;
}

/* With the values laid end to end, the index of the one that `place` falls in, and never of a 0
 * unless all are. `place` is left as the place within that one. */
static uint64_t find_place(struct run *run, const double *values, uint64_t count, double *place)
{
    uint64_t found = 0;
    double left = *place;
    FOR_ON_HOST (i, run, count) {
        if (left < 0)
            break;
        if (values[i] > 0) {
            found = i;
            *place = left;
            left -= values[i];
        }
    }
    return found;
}

/* One random number finds both a trial's block and its point in that block. So the draw does not
 * depend on where blocks begin, and rows of no weight do not change it. */
static struct trials draw_points(struct run *run, const struct seeder *s, uint64_t count)
{
    const double total = sum_of(s->host_sums, s->blocks);
    if (!isfinite(total))
        clusters_refuse_range(run);
    struct trials trials = {count};
    uint64_t sizes[MAX_TRIALS];
    double places[MAX_TRIALS];
    for (uint64_t t = 0; t < count; t++) {
        places[t] = erand48(s->random) * total;
        trials.rows[t] = find_place(run, s->host_sums, s->blocks, &places[t]) * s->block_rows;
        sizes[t] = min_u64(s->block_rows, s->c->n - trials.rows[t]);
        run_read_later(run, s->block_costs + t * s->block_rows, s->c->costs,
                       trials.rows[t] * sizeof(double), sizes[t] * sizeof(double));
    }
    run_pause(run);
    for (uint64_t t = 0; t < count; t++) {
        trials.rows[t] += find_place(run, s->block_costs + t * s->block_rows, sizes[t], &places[t]);
        if (total == 0) /* every point that has weight is a centre already */
            trials.rows[t] = s->first_centre;
    }
    return trials;
}

/* A set on the device that holds these points. `rows` become their indices in it. */
static struct row_set pick_rows(struct run *run, const struct clusters *c, uint64_t *rows,
                                uint64_t count)
{
    struct row_set picked = c->points;
    if (!picked.stream)
        return picked;
    const struct rows whole = c->points.rows;
    const size_t size = gc_dtype_size(picked.layout->dtype);
    picked.rows = (struct rows){count, picked.columns, 1};
    picked.buffer = run_scratch(run, rows_bytes(&picked));
    char *bytes = run_host(run, rows_bytes(&picked));
    FOR_ON_HOST (cell, run, count * picked.columns) {
        const uint64_t n = cell / picked.columns, k = cell % picked.columns;
        memcpy(bytes + cell * size,
               stream_bytes(picked.stream) +
                   (rows[n] * whole.row_stride + k * whole.column_stride) * size,
               size);
    }
    FOR_ON_HOST (n, run, count)
        rows[n] = n;
    run_write(run, picked.buffer, 0, bytes, rows_bytes(&picked));
    return picked;
}

static bool is_sliced(const struct clusters *c)
{
    return c->points.columns > MOST_WHOLE_COLUMNS;
}

/* Returns the size of a subgroup. */
static uint64_t row_program(const struct run *run, const struct clusters *c,
                            struct program *program)
{
    const uint64_t subgroup =
        exact_program(run->device, &source_kmeans_seed, GC_SQEUCLIDEAN, &c->points, &c->points,
                      c->points.columns > 8 && !is_sliced(c) ? 8 : 1, program);
    program_define(program, OPTION_SLICE, is_sliced(c) ? SLICE_COLUMNS : 0);
    define_dtype(program, OPTION_OUT, c->real);
    return subgroup;
}

static void band_program(const struct run *run, const struct clusters *c, uint64_t trial_count,
                         struct program *program)
{
    *program = rows_program(&source_kmeans_seed_band, (struct measure){GC_SQEUCLIDEAN, GC_FLOAT64},
                            &c->points, &c->points);
    band_define(program, run->device, GC_FLOAT64, &c->points, trial_count, BAND_USUAL_FEW);
}

void clusters_copy_rows(struct run *run, const struct clusters *c, uint64_t *rows, uint64_t count,
                        struct buffer *to)
{
    struct program program;
    row_program(run, c, &program);
    const struct row_set picked = pick_rows(run, c, rows, count);
    struct buffer *chosen = run_scratch(run, count * sizeof *rows);
    run_write(run, chosen, 0, rows, count * sizeof *rows);
    FOR_STEPS (step, run, .total = count * picked.columns, .granule = ITEM_GROUP, .bytes = 16)
        RUN_LAUNCH(run, &program, &kernel_copy_rows, ceil_div(step.count, ITEM_GROUP), ITEM_GROUP,
                   .a = picked.buffer, .rows = picked.rows, .columns = picked.columns,
                   .chosen = chosen, STEP_ARGS(step), .to = to);
}

/* Returns the parts of each point's distance to each trial, or NULL if rows are measured whole. */
static struct buffer *measure_slices(struct run *run, const struct clusters *c,
                                     const struct row_set *points, const struct row_set *picked,
                                     const struct trials *trials)
{
    if (!is_sliced(c))
        return NULL;
    struct program program;
    row_program(run, c, &program);
    const struct pair_of_sets pair = {points->rows, picked->rows, picked->columns};
    const uint64_t count =
        points->rows.count * trials->count * ceil_div(picked->columns, SLICE_COLUMNS);
    struct buffer *rows = run_scratch(run, sizeof trials->rows);
    struct buffer *parts = run_scratch(run, count * sizeof(double));
    run_write(run, rows, 0, trials->rows, sizeof trials->rows);
    FOR_STEPS (step, run, .total = count, .granule = ITEM_GROUP, .bytes = 8.0 * SLICE_COLUMNS)
        RUN_LAUNCH(run, &program, &kernel_measure_slices, ceil_div(step.count, ITEM_GROUP),
                   ITEM_GROUP, .a = points->buffer, .b = picked->buffer, .p = pair,
                   .trial_rows = rows, .trials = trials->count, STEP_ARGS(step), .parts = parts);
    return parts;
}

/* Leaves each trial's cost, by block, in host_sums. A lone trial is the first centre. */
static void try_centres(struct run *run, const struct seeder *s, struct trials trials)
{
    const struct clusters *c = s->c;
    const int mark = run->scratch_count;
    const struct row_set picked = pick_rows(run, c, trials.rows, trials.count);
    struct program program;
    const bool in_bands = c->in_groups && !is_sliced(c);
    if (in_bands)
        band_program(run, c, trials.count, &program);
    else
        row_program(run, c, &program);
    const double values = (double)(s->block_rows * c->points.columns);
    FOR_PIECES (piece, run, rows_in_pieces(run, &c->points, s->block_rows)) {
        const struct row_set points = rows_of_piece(&c->points, &piece);
        const struct pair_of_sets pair = {points.rows, picked.rows, picked.columns};
        const struct buffer *parts = measure_slices(run, c, &points, &picked, &trials);
        FOR_STEPS (step, run, .total = ceil_div(piece.count, s->block_rows),
                   .granule = (in_bands ? 4 : 1) * run->device->compute_units, .bytes = 4 * values,
                   .flops = 8 * values * (double)trials.count)
            RUN_LAUNCH(run, &program, &kernel_try_centres, step.count, in_bands ? BAND_GROUP : 1,
                       .a = points.buffer, .b = picked.buffer, .p = pair, .first_row = piece.first,
                       .weights = c->weights, .costs = c->costs, .gains = s->gains,
                       .trials = trials, .block_rows = s->block_rows,
                       .first_block = piece.first / s->block_rows + step.first, .blocks = s->blocks,
                       .sums = s->sums, .parts = parts);
    }
    run_read(run, s->host_sums, s->sums, 0, trials.count * s->blocks * sizeof(double));
    run_release(run, mark);
}

static void take_centre(struct run *run, const struct seeder *s, uint64_t trial, uint64_t row)
{
    const struct clusters *c = s->c;
    const int mark = run->scratch_count;
    const struct row_set picked = pick_rows(run, c, &row, 1);
    struct program program;
    const uint64_t subgroup = row_program(run, c, &program);
    const uint64_t group_size = min_u64(256, floor_pow2(run->device->max_group_size));
    FOR_PIECES (piece, run, rows_in_pieces(run, &c->points, 1)) {
        const struct row_set points = rows_of_piece(&c->points, &piece);
        const struct pair_of_sets pair = {points.rows, picked.rows, picked.columns};
        const struct buffer *parts =
            measure_slices(run, c, &points, &picked, &(struct trials){1, {row}});
        FOR_STEPS (step, run, .total = piece.count, .granule = group_size, .most = 1 << 24,
                   .bytes = 4.0 * (double)picked.columns)
            RUN_LAUNCH(run, &program, &kernel_take_centre,
                       ceil_div(step.count * subgroup, group_size), group_size, .a = points.buffer,
                       .b = picked.buffer, .p = pair, .first_row = piece.first,
                       .weights = c->weights, .costs = c->costs, .gains = s->gains, .trial = trial,
                       .j = row, STEP_ARGS(step), .parts = parts);
    }
    if (run->scratch_count > mark)
        run_release(run, mark);
}

/* Leaves the costs by block at the start of host_sums. */
static uint64_t next_centre(struct run *run, const struct seeder *s, uint64_t trial_count)
{
    const struct trials trials = draw_points(run, s, trial_count);
    try_centres(run, s, trials);
    uint64_t best = 0;
    double lowest = INFINITY;
    for (uint64_t t = 0; t < trials.count; t++) {
        const double cost = sum_of(s->host_sums + t * s->blocks, s->blocks);
        best = cost < lowest ? t : best;
        lowest = fmin(cost, lowest);
    }
    memmove(s->host_sums, s->host_sums + best * s->blocks, s->blocks * sizeof *s->host_sums);
    take_centre(run, s, best, trials.rows[best]);
    return trials.rows[best];
}

void clusters_seed(struct run *run, const struct clusters *c, unsigned short random[3],
                   struct buffer *centroids)
{
    const int mark = run->scratch_count;
    const uint64_t trial_count = 2 + (uint64_t)log((double)c->k);
    struct seeder s = {c, round_up(ceil_div(c->n, MOST_BLOCKS), BAND_GROUP),
                       .gains = c->ranks, /* which no sort needs yet */
                       .random = random};
    s.blocks = ceil_div(c->n, s.block_rows);
    s.sums = run_scratch(run, trial_count * s.blocks * sizeof(double));
    s.host_sums = run_host(run, trial_count * s.blocks * sizeof(double));
    s.block_costs = run_host(run, trial_count * s.block_rows * sizeof(double));
    uint64_t *rows = run_host(run, c->k * sizeof *rows);

    if (run_ok(run)) {
        double place = erand48(random) * (c->weights ? c->total_weight : (double)c->n);
        rows[0] = s.first_centre =
            c->weights ? find_place(run, c->host_weights, c->n, &place) : (uint64_t)place;
    }
    try_centres(run, &s, (struct trials){1, {s.first_centre}});
    for (uint64_t i = 1; i < c->k && run_ok(run); i++)
        rows[i] = next_centre(run, &s, trial_count);
    clusters_copy_rows(run, c, rows, c->k, centroids);
    run_release(run, mark);
}
