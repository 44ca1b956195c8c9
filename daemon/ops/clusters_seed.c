/* Greedy k-means++ (Arthur and Vassilvitskii): each centre is the best of a few points, drawn in
 * proportion to their cost. The kernel's half is kernels/kmeans/seed.h. */
#include "daemon/ops/addressing.h"
#include "daemon/ops/clusters.h"
#include "kernels.h"

#include <math.h>

#define MAX_TRIALS 24
#define MOST_BLOCKS 2048

struct trials {
    uint64_t count, rows[MAX_TRIALS];
};

struct seeder {
    const struct clusters *c;
    uint64_t block_rows, blocks;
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

/* An index, in proportion to the values; 0 if they are all 0. */
static uint64_t draw(const struct seeder *s, const double *values, uint64_t count)
{
    double left = erand48(s->random) * sum_of(values, count);
    uint64_t last = 0;
    for (uint64_t i = 0; i < count && left >= 0; i++)
        if (values[i] > 0) {
            left -= values[i];
            last = i;
        }
    return last;
}

/* Draws a block for each trial, and then a point of each block. */
static struct trials draw_points(struct run *run, const struct seeder *s, uint64_t count)
{
    struct trials trials = {count};
    uint64_t sizes[MAX_TRIALS];
    for (uint64_t t = 0; t < count; t++) {
        trials.rows[t] = draw(s, s->host_sums, s->blocks) * s->block_rows;
        sizes[t] = min_u64(s->block_rows, s->c->n - trials.rows[t]);
        run_read_later(run, s->block_costs + t * s->block_rows, s->c->costs,
                       trials.rows[t] * sizeof(double), sizes[t] * sizeof(double));
    }
    run_pause(run);
    for (uint64_t t = 0; t < count && run_ok(run); t++)
        trials.rows[t] += draw(s, s->block_costs + t * s->block_rows, sizes[t]);
    return trials;
}

/* A set on the device that holds these points. `rows` become their indices in it. */
static struct row_set pick_rows(struct run *run, const struct clusters *c, uint64_t *rows,
                                uint64_t count)
{
    const char *all = feed_bytes(run, IN_POINTS);
    struct row_set picked = c->points;
    if (!all)
        return picked;
    const struct rows whole = c->points.rows;
    const size_t size = gc_dtype_size(picked.layout->dtype);
    picked.rows = (struct rows){count, picked.columns, 1};
    picked.buffer = run_scratch(run, rows_bytes(&picked));
    char *bytes = run_host(run, rows_bytes(&picked));
    for (uint64_t n = 0; bytes && n < count; n++) {
        for (uint64_t k = 0; k < picked.columns; k++)
            memcpy(bytes + (n * picked.columns + k) * size,
                   all + (rows[n] * whole.row_stride + k * whole.column_stride) * size, size);
        rows[n] = n;
    }
    run_write(run, picked.buffer, 0, bytes, rows_bytes(&picked));
    return picked;
}

/* Returns the size of a team. */
static uint64_t row_program(const struct run *run, const struct clusters *c,
                            struct program *program)
{
    const uint64_t team =
        exact_program(run->device, &kernel_kmeans_seed, GC_SQEUCLIDEAN, &c->points, &c->points,
                      c->points.columns > 8 ? 8 : 1, program);
    define_dtype(program, "OUT", c->real);
    return team;
}

static void band_program(const struct run *run, const struct clusters *c, uint64_t trial_count,
                         struct program *program)
{
    *program = rows_program(&kernel_kmeans_seed_band, (struct measure){GC_SQEUCLIDEAN, GC_FLOAT64},
                            &c->points, &c->points);
    band_define(program, run->device, GC_FLOAT64, &c->points, trial_count, BAND_USUAL_FEW);
}

void clusters_copy_rows(struct run *run, const struct clusters *c, uint64_t *rows, uint64_t count,
                        struct buffer *to)
{
    if (!run_ok(run))
        return;
    struct program program;
    row_program(run, c, &program);
    const struct row_set picked = pick_rows(run, c, rows, count);
    struct buffer *chosen = run_scratch(run, count * sizeof *rows);
    run_write(run, chosen, 0, rows, count * sizeof *rows);
    RUN_LAUNCH(run, &program, "copy_rows", ceil_div(count * picked.columns, ITEM_GROUP), ITEM_GROUP,
               {ARG_BUFFER(picked.buffer), ARG_STRUCT(picked.rows), ARG_U64(picked.columns),
                ARG_BUFFER(chosen), ARG_U64(count), ARG_BUFFER(to)});
}

/* Leaves each trial's cost, by block, in host_sums. A lone trial is the first centre. */
static void try_centres(struct run *run, const struct seeder *s, struct trials trials)
{
    const struct clusters *c = s->c;
    const int mark = run->scratch_count;
    const struct row_set picked = pick_rows(run, c, trials.rows, trials.count);
    struct program program;
    if (c->in_groups)
        band_program(run, c, trials.count, &program);
    else
        row_program(run, c, &program);
    const double values = (double)(s->block_rows * c->points.columns);
    FOR_PIECES (piece, run, rows_in_pieces(run, IN_POINTS, &c->points, s->block_rows)) {
        const struct row_set points = rows_of_piece(&c->points, &piece);
        const struct pair_of_sets pair = {points.rows, picked.rows, picked.columns};
        FOR_STEPS (step, run, .total = ceil_div(piece.count, s->block_rows),
                   .granule = 4 * run->device->compute_units, .bytes = 4 * values,
                   .flops = 8 * values * (double)trials.count)
            RUN_LAUNCH(run, &program, "try_centres", step.count, c->in_groups ? BAND_GROUP : 1,
                       {ARG_BUFFER(points.buffer), ARG_BUFFER(picked.buffer), ARG_STRUCT(pair),
                        ARG_U64(piece.first), ARG_BUFFER(c->weights), ARG_BUFFER(c->costs),
                        ARG_BUFFER(s->gains), ARG_STRUCT(trials), ARG_U64(s->block_rows),
                        ARG_U64(piece.first / s->block_rows + step.first), ARG_U64(s->blocks),
                        ARG_BUFFER(s->sums)});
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
    const uint64_t team = row_program(run, c, &program);
    const uint64_t group_size = min_u64(256, floor_pow2(run->device->max_group_size));
    FOR_PIECES (piece, run, rows_in_pieces(run, IN_POINTS, &c->points, 1)) {
        const struct row_set points = rows_of_piece(&c->points, &piece);
        const struct pair_of_sets pair = {points.rows, picked.rows, picked.columns};
        FOR_STEPS (step, run, .total = piece.count, .granule = group_size, .most = 1 << 24,
                   .bytes = 4.0 * (double)picked.columns)
            RUN_LAUNCH(run, &program, "take_centre", ceil_div(step.count * team, group_size),
                       group_size,
                       {ARG_BUFFER(points.buffer), ARG_BUFFER(picked.buffer), ARG_STRUCT(pair),
                        ARG_U64(piece.first), ARG_BUFFER(c->weights), ARG_BUFFER(c->costs),
                        ARG_BUFFER(s->gains), ARG_U32(trial), ARG_U64(row), ARG_U64(step.first),
                        ARG_U64(step.first + step.count)});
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
    if (!run_ok(run))
        return;

    rows[0] = c->host_weights ? draw(&s, c->host_weights, c->n)
                              : (uint64_t)(erand48(random) * (double)c->n);
    try_centres(run, &s, (struct trials){1, {rows[0]}});
    for (uint64_t i = 1; i < c->k && run_ok(run); i++)
        rows[i] = next_centre(run, &s, trial_count);
    clusters_copy_rows(run, c, rows, c->k, centroids);
    run_release(run, mark);
}
