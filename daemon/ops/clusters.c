#include "daemon/ops/clusters.h"

#include "kernels.h"

#define PIECE 256
#define MOST_TALLIES (4 * MIB)
#define RUN_TOTALS 4096 /* vectors of eight, which stay in a core's second-level cache */
#define TOTALS_GROUP 128
#define MOST_TOTALLED_CLUSTERS 32

#define POINT_ARGS(c)                                                                              \
    ARG_BUFFER((c)->points.buffer), ARG_STRUCT((c)->points.rows), ARG_U64((c)->points.columns)
#define EACH(count) ceil_div(count, ITEM_GROUP), ITEM_GROUP

/* Sizes the sort for c->n points, and returns the most runs that any number could take. */
static uint64_t cut_runs(const struct run *run, struct clusters *c)
{
    const uint64_t runs = clamp_u64(MOST_TALLIES / c->k, 1, 4 * run->device->compute_units);
    c->run_rows = round_up(ceil_div(c->n, runs), c->sort_group);
    c->runs = ceil_div(c->n, c->run_rows);
    c->most_pieces = c->n / PIECE + c->k;
    return min_u64(runs, ceil_div(c->n, c->sort_group));
}

/* How many runs sum_in_groups cuts the points into, or 0 if they must be sorted. They are to fill
 * the device, but each leaves a sum for every cluster, and those must stay small beside the points.
 */
static uint64_t totalled_runs(const struct run *run, const struct clusters *c)
{
    const uint64_t local_bytes = round_up(c->k, 8) * TOTALS_GROUP * sizeof(double);
    if (!c->in_groups || c->k > MOST_TOTALLED_CLUSTERS || local_bytes >= run->device->local_bytes)
        return 0;
    const uint64_t columns = c->points.columns;
    const uint64_t most_pieces =
        min_u64(c->n / 32, run->device->budget_bytes / 32 / (columns + 1) / sizeof(double));
    return clamp_u64(most_pieces / c->k, 1,
                     ceil_div(8 * run->device->compute_units, ceil_div(columns, TOTALS_GROUP)));
}

void clusters_begin(struct run *run, struct clusters *c)
{
    const bool on_gpu = c->in_groups;
    const uint64_t columns = c->points.columns;
    const uint64_t vector =
        c->points.layout->column_major ? 1 : pow2_dividing(columns, on_gpu ? 4 : 8);
    const uint64_t across = on_gpu ? 1 : min_u64(floor_pow2(2 * (columns / vector) - 1), 16);
    c->sort_group = on_gpu ? 256 : 1;
    c->piece_items = ceil_div(columns / vector, across);
    const uint64_t runs = cut_runs(run, c);

    c->program = rows_program(&kernel_kmeans_update, (struct measure){GC_SQEUCLIDEAN, c->real},
                              &c->points, &c->points);
    program_define(&c->program, "GROUP", c->sort_group);
    program_define(&c->program, "PIECE", PIECE);
    program_define(&c->program, "VECTOR", vector);
    program_define(&c->program, "ACROSS", across);
    program_define(&c->program, "DEPTH", on_gpu ? 8 : 1);
    program_define(&c->program, "WEIGHTED", c->weights != NULL);
    if (!on_gpu)
        program_define(&c->program, "RUN_TOTALS", RUN_TOTALS);

    c->tallies = run_scratch(run, runs * c->k * sizeof(uint32_t));
    c->offsets = run_scratch(run, runs * c->k * sizeof(uint32_t));
    c->ranks = run_scratch(run, c->n * sizeof(uint32_t));
    c->order = run_scratch(run, c->n * sizeof(uint32_t));
    c->starts = run_scratch(run, (c->k + 1) * 2 * sizeof(uint32_t));
    const uint64_t pieces = max_u64(c->most_pieces, totalled_runs(run, c) * c->k);
    c->sums = run_scratch(run, pieces * (columns + 1) * sizeof(double));
    c->span = round_up(ceil_div(columns, ceil_div(2 * run->device->compute_units, c->k)), 8);
    c->span = min_u64(c->span, columns);
    c->change_count = c->k * ceil_div(columns, c->span);
    c->changes = run_scratch(run, c->change_count * sizeof *c->host_changes);
    c->host_changes = run_host(run, c->change_count * sizeof *c->host_changes);
    if (run->is_fed && !c->carried)
        c->carried = run_scratch(run, c->k * columns * 2 * sizeof(double));
}

struct clusters clusters_of_piece(struct run *run, const struct clusters *c,
                                  const struct feed_piece *piece)
{
    const uint64_t offset = piece->first * sizeof(double),
                   size_bytes = piece->count * sizeof(double);
    struct clusters part = *c;
    part.points = rows_of_piece(&c->points, piece);
    part.n = piece->count;
    part.weights = run_part(run, c->weights, offset, size_bytes);
    part.labels = run_part(run, c->labels, offset, size_bytes);
    part.costs = run_part(run, c->costs, offset, size_bytes);
    cut_runs(run, &part);
    return part;
}

void clusters_count(struct run *run, const struct clusters *c)
{
    RUN_LAUNCH(run, &c->program, "rank_labels", c->runs, c->sort_group,
               {ARG_BUFFER(c->labels), ARG_U64(c->n), ARG_U64(c->k), ARG_U64(c->run_rows),
                ARG_BUFFER(c->tallies), ARG_BUFFER(c->ranks)});
    RUN_LAUNCH(run, &c->program, "count_labels", EACH(c->k),
               {ARG_BUFFER(c->tallies), ARG_U64(c->k), ARG_U64(c->runs), ARG_BUFFER(c->offsets),
                ARG_BUFFER(c->counts)});
}

static void sum_sorted(struct run *run, const struct clusters *c)
{
    clusters_count(run, c);
    RUN_LAUNCH(run, &c->program, "place_labels", 1, c->sort_group,
               {ARG_BUFFER(c->counts), ARG_U64(c->k), ARG_BUFFER(c->starts)});
    RUN_LAUNCH(run, &c->program, "sort_rows", EACH(c->n),
               {ARG_BUFFER(c->labels), ARG_U64(c->n), ARG_U64(c->k), ARG_U64(c->run_rows),
                ARG_BUFFER(c->offsets), ARG_BUFFER(c->ranks), ARG_BUFFER(c->starts),
                ARG_BUFFER(c->order)});
    FOR_STEPS (step, run, .total = c->most_pieces, .granule = ITEM_GROUP,
               .bytes = (double)rows_bytes(&c->points) / (double)c->most_pieces)
        RUN_LAUNCH(run, &c->program, "sum_pieces", EACH(step.count * c->piece_items),
                   {POINT_ARGS(c), ARG_BUFFER(c->weights), ARG_BUFFER(c->order),
                    ARG_BUFFER(c->starts), ARG_U64(c->k), ARG_U64(step.first),
                    ARG_U64(step.first + step.count), ARG_BUFFER(c->sums)});
}

static void sum_runs(struct run *run, const struct clusters *c)
{
    const uint64_t runs = ceil_div(c->n, c->k * PIECE);
    FOR_STEPS (step, run, .total = runs, .granule = run->device->compute_units,
               .bytes = (double)rows_bytes(&c->points) / (double)runs)
        RUN_LAUNCH(run, &c->program, "sum_runs", step.count, 1,
                   {POINT_ARGS(c), ARG_BUFFER(c->weights), ARG_BUFFER(c->labels),
                    ARG_BUFFER(c->starts), ARG_U64(c->k), ARG_U64(step.first),
                    ARG_BUFFER(c->sums)});
}

static void sum_in_groups(struct run *run, const struct clusters *c)
{
    const uint64_t tiles = ceil_div(c->points.columns, TOTALS_GROUP) + 1;
    const uint64_t run_rows = ceil_div(c->n, totalled_runs(run, c)),
                   runs = ceil_div(c->n, run_rows);
    struct program program =
        rows_program(&kernel_kmeans_totals, (struct measure){GC_SQEUCLIDEAN, GC_FLOAT64},
                     &c->points, &c->points);
    program_define(&program, "GROUP", TOTALS_GROUP);
    program_define(&program, "LABELS", round_up(c->k, 8));
    program_define(&program, "WEIGHTED", c->weights != NULL);
    FOR_STEPS (step, run, .total = runs, .granule = 4 * run->device->compute_units,
               .bytes = (double)rows_bytes(&c->points) / (double)runs)
        RUN_LAUNCH(run, &program, "sum_in_groups", step.count * tiles, TOTALS_GROUP,
                   {POINT_ARGS(c), ARG_BUFFER(c->weights), ARG_BUFFER(c->labels),
                    ARG_BUFFER(c->starts), ARG_U32(c->k), ARG_U64(run_rows), ARG_U64(runs),
                    ARG_U64(step.first), ARG_BUFFER(c->sums)});
}

void clusters_move(struct run *run, const struct clusters *c, const struct buffer *old,
                   struct buffer *moved)
{
    const uint64_t columns = c->points.columns;
    const bool in_runs = !c->in_groups && !c->points.layout->column_major &&
                         c->k * ceil_div(columns, 8) <= RUN_TOTALS &&
                         c->n >= c->k * PIECE * run->device->compute_units;
    (in_runs ? sum_runs : totalled_runs(run, c) ? sum_in_groups : sum_sorted)(run, c);
    RUN_LAUNCH(run, &c->program, "move_centroids", c->change_count, c->sort_group,
               {ARG_BUFFER(c->sums), ARG_BUFFER(c->starts), ARG_U32(c->k), ARG_U64(columns),
                ARG_U32(c->span), ARG_BUFFER(old), ARG_BUFFER(moved), ARG_BUFFER(c->changes),
                ARG_BUFFER(c->carried), ARG_U32(c->points.first_row == 0)});
}

double clusters_total_cost(struct run *run, const struct clusters *c)
{
    enum { MOST_BLOCKS = 4096 };
    const uint64_t block_rows = max_u64(ceil_div(c->n, MOST_BLOCKS), PIECE);
    const uint64_t blocks = ceil_div(c->n, block_rows);
    double sums[MOST_BLOCKS], total = 0;
    RUN_LAUNCH(run, &c->program, "sum_blocks", EACH(blocks),
               {ARG_BUFFER(c->costs), ARG_BUFFER(c->weights), ARG_U64(c->n), ARG_U64(block_rows),
                ARG_BUFFER(c->sums)});
    run_read(run, sums, c->sums, 0, blocks * sizeof *sums);
    for (uint64_t block = 0; block < blocks; block++)
        total += sums[block];
    return total;
}

/* Adds to each column's two totals the piece's sum, and sum of squares, about `origins`. */
static void add_moments(struct run *run, const struct row_set *points, const struct clusters *c,
                        const struct buffer *origins, double (*totals)[2])
{
    const uint64_t columns = points->columns, n = points->rows.count;
    /* A CPU's blocks are short, since each is walked a column at a time. */
    const uint64_t most_blocks = ceil_div((run->device->is_gpu ? 1 : 8) * MIB / 16, columns);
    const uint64_t block_rows = max_u64(ceil_div(n, most_blocks), 64);
    const uint64_t blocks = ceil_div(n, block_rows), size = blocks * columns * 2 * sizeof(double);
    struct buffer *moments = run_scratch(run, size);
    double(*sums)[2] = run_host(run, size);
    FOR_STEPS (step, run, .total = blocks, .bytes = 8.0 * (double)(block_rows * columns))
        RUN_LAUNCH(run, &c->program, "sum_moments", EACH(step.count * columns),
                   {ARG_BUFFER(points->buffer), ARG_STRUCT(points->rows), ARG_U64(columns),
                    ARG_BUFFER(origins), ARG_U64(block_rows), ARG_U64(step.first),
                    ARG_U64(step.first + step.count), ARG_BUFFER(moments)});
    if (!run_ok(run))
        return;
    run_read(run, sums, moments, 0, size);
    for (uint64_t cell = 0; cell < blocks * columns; cell++) {
        totals[cell % columns][0] += sums[cell][0];
        totals[cell % columns][1] += sums[cell][1];
    }
}

double clusters_variance(struct run *run, const struct clusters *c)
{
    const uint64_t columns = c->points.columns;
    const int mark = run->scratch_count;
    struct buffer *origins = run_scratch(run, columns * gc_dtype_size(c->real));
    double(*totals)[2] = run_host(run, columns * sizeof *totals), variance = 0;
    clusters_copy_rows(run, c, (uint64_t[]){0}, 1, origins);
    FOR_PIECES (piece, run, rows_in_pieces(run, IN_POINTS, &c->points, 1)) {
        const struct row_set points = rows_of_piece(&c->points, &piece);
        add_moments(run, &points, c, origins, totals);
    }
    for (uint64_t column = 0; column < columns && run_ok(run); column++) {
        const double mean = totals[column][0] / (double)c->n,
                     square = totals[column][1] / (double)c->n;
        variance += square > mean * mean ? (square - mean * mean) / (double)columns : 0;
    }
    run_release(run, mark);
    return variance;
}
