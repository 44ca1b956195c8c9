/* Greedy k-means++ (Arthur and Vassilvitskii): each centre is the best of a few points, drawn in
 * proportion to their cost. The kernel's half is kernels/kmeans/seed.cl. */
#include "daemon/ops/addressing.h"
#include "daemon/ops/clusters.h"
#include "kernels.h"

#include <math.h>

#define MAX_TRIALS 24
#define MOST_BLOCKS 16384

struct trials {
    uint64_t count, rows[MAX_TRIALS];
};

struct seeder {
    const struct clusters *c;
    struct program program;
    uint64_t team, group_size, block_rows, blocks;
    struct buffer *sums;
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

static uint64_t draw_point(struct run *run, const struct seeder *s)
{
    const uint64_t first = draw(s, s->host_sums, s->blocks) * s->block_rows;
    const uint64_t count = min_u64(s->block_rows, s->c->n - first);
    run_read(run, s->block_costs, s->c->costs, first * sizeof(double), count * sizeof(double));
    return first + draw(s, s->block_costs, count);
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

static struct seeder seeder_for(const struct run *run, const struct clusters *c)
{
    struct seeder s = {c, .group_size = run->device->is_gpu ? ITEM_GROUP : 1};
    s.team = exact_program(run->device, &kernel_kmeans_seed, GC_SQEUCLIDEAN, &c->points, &c->points,
                           c->points.columns > 8 ? 8 : 1, &s.program);
    program_define(&s.program, "GROUP", s.group_size);
    define_dtype(&s.program, "OUT", c->real);
    return s;
}

void clusters_copy_rows(struct run *run, const struct clusters *c, uint64_t *rows, uint64_t count,
                        struct buffer *to)
{
    if (!run_ok(run))
        return;
    const struct seeder s = seeder_for(run, c);
    const struct row_set picked = pick_rows(run, c, rows, count);
    struct buffer *chosen = run_scratch(run, count * sizeof *rows);
    run_write(run, chosen, 0, rows, count * sizeof *rows);
    RUN_LAUNCH(run, &s.program, "copy_rows", ceil_div(count * picked.columns, ITEM_GROUP),
               ITEM_GROUP,
               {ARG_BUFFER(picked.buffer), ARG_STRUCT(picked.rows), ARG_U64(picked.columns),
                ARG_BUFFER(chosen), ARG_U64(count), ARG_BUFFER(to)});
}

/* Leaves each trial's cost, by block, in host_sums. A lone trial becomes a centre. */
static void try_centres(struct run *run, const struct seeder *s, struct trials trials,
                        bool is_first)
{
    const struct clusters *c = s->c;
    const int mark = run->scratch_count;
    const struct row_set picked = pick_rows(run, c, trials.rows, trials.count);
    const double values = (double)(s->block_rows * c->points.columns);
    FOR_PIECES (piece, run, rows_in_pieces(run, IN_POINTS, &c->points, s->block_rows)) {
        const struct row_set points = rows_of_piece(&c->points, &piece);
        const struct pair_of_sets pair = {points.rows, picked.rows, picked.columns};
        const uint64_t first = piece.first / s->block_rows;
        FOR_STEPS (step, run, .total = ceil_div(piece.count, s->block_rows),
                   .granule = s->group_size, .bytes = 4 * values,
                   .flops = 16 * values * (double)trials.count)
            RUN_LAUNCH(run, &s->program, "try_centres",
                       ceil_div(step.count * s->team, s->group_size), s->group_size,
                       {ARG_BUFFER(points.buffer), ARG_BUFFER(picked.buffer), ARG_STRUCT(pair),
                        ARG_U64(piece.first), ARG_BUFFER(c->weights), ARG_BUFFER(c->costs),
                        ARG_STRUCT(trials), ARG_U32(is_first), ARG_U32(trials.count == 1),
                        ARG_U64(s->block_rows), ARG_U64(first + step.first),
                        ARG_U64(first + step.first + step.count), ARG_U64(s->blocks),
                        ARG_BUFFER(s->sums)});
    }
    run_read(run, s->host_sums, s->sums, 0, trials.count * s->blocks * sizeof(double));
    run_release(run, mark);
}

static uint64_t next_centre(struct run *run, const struct seeder *s, uint64_t trial_count)
{
    struct trials trials = {trial_count};
    for (uint64_t t = 0; t < trials.count; t++)
        trials.rows[t] = draw_point(run, s);
    try_centres(run, s, trials, false);
    uint64_t best = 0;
    double lowest = INFINITY;
    for (uint64_t t = 0; t < trials.count; t++) {
        const double cost = sum_of(s->host_sums + t * s->blocks, s->blocks);
        best = cost < lowest ? t : best;
        lowest = fmin(cost, lowest);
    }
    return trials.rows[best];
}

void clusters_seed(struct run *run, const struct clusters *c, unsigned short random[3],
                   struct buffer *centroids)
{
    const int mark = run->scratch_count;
    const uint64_t trial_count = 2 + (uint64_t)log((double)c->k);
    struct seeder s = seeder_for(run, c);
    s.random = random;
    s.block_rows = max_u64(ceil_div(c->n, MOST_BLOCKS), run->device->is_gpu ? 4 : 256);
    s.blocks = ceil_div(c->n, s.block_rows);
    s.sums = run_scratch(run, trial_count * s.blocks * sizeof(double));
    s.host_sums = run_host(run, trial_count * s.blocks * sizeof(double));
    s.block_costs = run_host(run, s.block_rows * sizeof(double));
    uint64_t *rows = run_host(run, c->k * sizeof *rows);

    for (uint64_t i = 0; i < c->k && run_ok(run); i++) {
        if (i > 0)
            rows[i] = next_centre(run, &s, trial_count);
        else if (c->host_weights)
            rows[i] = draw(&s, c->host_weights, c->n);
        else
            rows[i] = (uint64_t)(erand48(random) * (double)c->n);
        try_centres(run, &s, (struct trials){1, {rows[i]}}, i == 0);
    }
    clusters_copy_rows(run, c, rows, c->k, centroids);
    run_release(run, mark);
}
