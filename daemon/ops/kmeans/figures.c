/* What is added up over each problem's points: its cost and its variance. */
#include "daemon/ops/kmeans/gather.h"
#include "daemon/ops/primitives/exact.h"
#include "daemon/ops/primitives/range.h"

#include <math.h>

#define MOST_COST_BLOCKS 4096
#define LEAST_COST_ROWS 256

void clusters_refuse_range(struct run *run)
{
    run_fail(run, GC_ERR_INVALID,
             "the points or weights are too large or too small for float arithmetic on %s; "
             "rescale them",
             run->device->id);
}

void clusters_measure_costs(struct run *run, const struct clusters *c,
                            const struct row_set *centroids)
{
    const uint64_t columns = c->points.columns;
    const uint64_t each = run->device->is_gpu ? 1 : ceil_div(4096, ceil_pow2(columns));
    const uint64_t group_size = run->device->is_gpu ? 128 : 1;
    struct program program;
    const uint64_t subgroup = exact_program(run->device, &source_kmeans_costs, c->metric,
                                            &c->points, centroids, columns > 16 ? 8 : 1, &program);
    program_define(&program, OPTION_EACH, each);
    const uint64_t in_group = each * group_size / subgroup;
    const struct pair_of_sets pair = {c->points.rows, centroids->rows, columns};
    FOR_STEPS (step, run, .total = c->n, .granule = in_group, .bytes = 8.0 * (double)columns + 32)
        RUN_LAUNCH(run, &program, &kernel_measure_costs, ceil_div(step.count, in_group), group_size,
                   .a = c->points.buffer, .b = centroids->buffer, .p = pair, .labels = c->labels,
                   STEP_ARGS(step), .costs = c->costs);
}

/* A cost this low is exactly 0 in most jobs that have it. But if there are values whose differences
 * underflow, it may be all that is left of the distances. */
static bool may_have_underflowed(const struct run *run, const struct clusters *c,
                                 const struct problem *problem)
{
    return c->metric != GC_COSINE && (c->real == GC_FLOAT64 || run->device->flushes_denormals) &&
           !(problem->cost / problem->total_weight > (c->real == GC_FLOAT32 ? 0x1p-200 : 0x1p-900));
}

static void refuse_small_values(struct run *run, const struct clusters *c,
                                const struct buffer *centroids)
{
    const struct range safe = {c->real == GC_FLOAT32 ? 0x1p-100 : 0x1p-450, INFINITY};
    if (range_is_exceeded(run, safe, c->real, centroids, c->k * c->points.columns))
        clusters_refuse_range(run);
    FOR_PIECES (piece, run, rows_in_pieces(run, &c->points, 1)) {
        const struct row_set points = rows_of_piece(&c->points, &piece);
        if (range_is_exceeded(run, safe, points.layout->dtype, points.buffer,
                              piece.count * points.columns))
            clusters_refuse_range(run);
    }
}

void clusters_total_costs(struct run *run, const struct clusters *c, const struct buffer *centroids)
{
    const uint64_t n = clusters_n(c);
    const uint64_t block_rows = max_u64(ceil_div(n, MOST_COST_BLOCKS), LEAST_COST_ROWS);
    const uint64_t blocks = ceil_div(n, block_rows), all = blocks * c->problem_count;
    const int mark = run->scratch_count;
    double *sums = run_host(run, all * sizeof *sums);
    FOR_STEPS (step, run, .total = all, .granule = ITEM_GROUP, .bytes = 16.0 * (double)block_rows)
        RUN_LAUNCH(run, &c->program, &kernel_sum_blocks, ITEM_GROUPS(step.count),
                   .values = c->costs, .weights = c->weights, .n = n, .blocks = blocks,
                   .block_rows = block_rows, STEP_ARGS(step), .sums = c->sums);
    run_read(run, sums, c->sums, 0, all * sizeof *sums);
    bool is_suspect = false;
    FOR_ON_HOST (p, run, c->problem_count) {
        struct problem *problem = &c->problems[p];
        problem->cost = 0;
        for (uint64_t block = 0; block < blocks; block++)
            problem->cost += sums[p * blocks + block];
        if (!isfinite(problem->cost))
            clusters_refuse_range(run);
        is_suspect |= may_have_underflowed(run, c, problem);
    }
    if (is_suspect)
        refuse_small_values(run, c, centroids);
    run_release(run, mark);
}

/* Adds to the two totals of each column of each problem the piece's sum, and sum of squares, about
 * `origins`. */
static void add_moments(struct run *run, const struct clusters *piece, const struct buffer *origins,
                        double (*totals)[2])
{
    const uint64_t columns = piece->points.columns, n = clusters_n(piece);
    /* A CPU's blocks are short, since each is walked a column at a time. */
    const uint64_t most_blocks = ceil_div((run->device->is_gpu ? 1 : 8) * MIB / 16, columns);
    const uint64_t block_rows = max_u64(ceil_div(piece->n, most_blocks), 64);
    const uint64_t blocks = ceil_div(n, block_rows),
                   cells = piece->problem_count * blocks * columns;
    struct buffer *moments = run_scratch(run, cells * sizeof *totals);
    double(*sums)[2] = run_host(run, cells * sizeof *sums);
    FOR_STEPS (step, run, .total = cells, .granule = ITEM_GROUP, .bytes = 8.0 * (double)block_rows)
        RUN_LAUNCH(run, &piece->program, &kernel_sum_moments, ITEM_GROUPS(step.count),
                   CLUSTER_POINT_ARGS(piece), .weights = piece->weights, .scales = piece->scales,
                   .origins = origins, .n = n, .blocks = blocks, .block_rows = block_rows,
                   STEP_ARGS(step), .moments = moments);
    run_read(run, sums, moments, 0, cells * sizeof *sums);
    FOR_ON_HOST (cell, run, cells) {
        double *total = totals[cell / (blocks * columns) * columns + cell % columns];
        total[0] += sums[cell][0];
        total[1] += sums[cell][1];
    }
}

void clusters_find_variances(struct run *run, const struct clusters *c)
{
    const uint64_t columns = c->points.columns, n = clusters_n(c), problems = c->problem_count;
    const int mark = run->scratch_count;
    uint32_t *firsts = run_host(run, problems * sizeof *firsts),
             *counts = run_host(run, problems * sizeof *counts);
    FOR_ON_HOST (p, run, c->weights ? 0 : problems)
        firsts[p] = p * n, counts[p] = n;
    FOR_ON_HOST (i, run, c->weights ? c->n : 0)
        if (c->host_weights[i] > 0 && counts[i / n]++ == 0)
            firsts[i / n] = i;
    struct buffer *origins = run_scratch(run, problems * columns * gc_dtype_size(c->real));
    double(*totals)[2] = run_host(run, problems * columns * sizeof *totals);
    gather_from_host(run, c, firsts, problems, origins);
    FOR_PIECES (piece, run, rows_in_pieces(run, &c->points, 0)) {
        const struct clusters part = clusters_of_piece(run, c, &piece);
        add_moments(run, &part, origins, totals);
    }
    FOR_ON_HOST (cell, run, problems * columns) {
        const uint64_t problem = cell / columns;
        const double count = counts[problem], mean = totals[cell][0] / count;
        const double spread = totals[cell][1] / count - mean * mean;
        c->problems[problem].variance += spread < 0 ? 0 : spread / (double)columns;
    }
    run_release(run, mark);
}
