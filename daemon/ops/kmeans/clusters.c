#include "daemon/ops/kmeans/clusters.h"

#define PIECE 256
#define MOST_HISTOGRAM_BINS (4 * MIB)
#define RUN_TOTALS 4096 /* vectors of eight, which stay in a core's second-level cache */
#define TOTALS_GROUP 128
#define MOST_TOTALLED_CLUSTERS 32
/* These keep a group's work short. */
#define MOST_TOTALLED_VALUES (UINT64_C(1) << 21)
#define MOST_SPAN 16384
#define MOST_SHORT_COLUMNS 16
#define SHORT_RUN_ROWS 4096

/* Sizes the sort for c->n points, and returns the most runs that any number could take. */
static uint64_t cut_runs(const struct run *run, struct clusters *c)
{
    const uint64_t runs = clamp_u64(MOST_HISTOGRAM_BINS / c->k, 1, 4 * run->device->compute_units);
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
    if (!c->in_groups || !run->device->has_fp64 || c->problem_count > 1 ||
        c->k > MOST_TOTALLED_CLUSTERS || local_bytes >= run->device->local_bytes)
        return 0;
    const uint64_t columns = c->points.columns;
    const uint64_t most_pieces =
        min_u64(c->n / 32, run->device->budget_bytes / 32 / (columns + 1) / sizeof(double));
    const uint64_t wanted =
        max_u64(ceil_div(8 * run->device->compute_units, ceil_div(columns, TOTALS_GROUP)),
                ceil_div(c->n * min_u64(columns, TOTALS_GROUP), MOST_TOTALLED_VALUES));
    return clamp_u64(most_pieces / c->k, 1, wanted);
}

/* The same for sum_short_rows, and for each problem. */
static uint64_t short_runs(const struct run *run, const struct clusters *c)
{
    return c->in_groups && run->device->has_fp64 && c->points.columns <= MOST_SHORT_COLUMNS &&
                   clusters_k(c) <= SHORT_ROWS_GROUP && !totalled_runs(run, c)
               ? ceil_div(clusters_n(c), SHORT_RUN_ROWS)
               : 0;
}

void clusters_begin(struct run *run, struct clusters *c)
{
    const bool on_gpu = c->in_groups, has_fp64 = run->device->has_fp64;
    const uint64_t columns = c->points.columns;
    const uint64_t vector =
        c->points.layout->column_major || !has_fp64 ? 1 : pow2_dividing(columns, on_gpu ? 4 : 8);
    const uint64_t across = on_gpu || !has_fp64 ? 1 : min_u64(ceil_pow2(columns / vector), 16);
    c->sort_group = on_gpu ? 256 : 1;
    c->piece_items = ceil_div(columns / vector, across);
    const uint64_t runs = cut_runs(run, c);

    c->program = rows_program(&source_kmeans_update, (struct measure){c->metric, c->real},
                              &c->points, &c->points);
    program_define(&c->program, OPTION_GROUP, c->sort_group);
    c->mean_group = on_gpu && c->problem_count > 1 && columns <= 32 ? 32 : c->sort_group;
    program_define(&c->program, OPTION_MEAN_GROUP, c->mean_group);
    program_define(&c->program, OPTION_PIECE, PIECE);
    program_define(&c->program, OPTION_VECTOR, vector);
    program_define(&c->program, OPTION_ACROSS, across);
    program_define(&c->program, OPTION_DEPTH, on_gpu && has_fp64 ? 8 : 1);
    program_define(&c->program, OPTION_WEIGHTED, c->weights != NULL);
    if (!on_gpu && has_fp64)
        program_define(&c->program, OPTION_RUN_TOTALS, RUN_TOTALS);

    c->histograms = run_scratch(run, runs * c->k * sizeof(uint32_t));
    c->offsets = run_scratch(run, runs * c->k * sizeof(uint32_t));
    c->ranks = run_scratch(run, c->n * sizeof(uint32_t));
    c->order = run_scratch(run, c->n * sizeof(uint32_t));
    c->starts = run_scratch(run, (c->k + 1) * 2 * sizeof(uint32_t));
    const uint64_t pieces =
        max_u64(c->most_pieces, max_u64(totalled_runs(run, c), short_runs(run, c)) * c->k);
    c->sums = run_scratch(run, pieces * (columns + 1) * sizeof(double));
    c->span = round_up(ceil_div(columns, ceil_div(2 * run->device->compute_units, c->k)), 8);
    c->span = min_u64(c->span, min_u64(columns, MOST_SPAN));
    c->change_count = c->k * ceil_div(columns, c->span);
    c->changes = run_scratch(run, c->change_count * sizeof *c->host_changes);
    c->host_changes = run_host(run, c->change_count * sizeof *c->host_changes);
    c->movements = run_scratch(run, c->problem_count * sizeof *c->host_movements);
    c->host_movements = run_host(run, c->problem_count * sizeof *c->host_movements);
    if (c->points.stream && !c->carried)
        c->carried = run_scratch(run, c->k * columns * 2 * sizeof(double));
}

struct clusters clusters_of_piece(struct run *run, const struct clusters *c,
                                  const struct stream_piece *piece)
{
    const uint64_t offset = piece->first * sizeof(double),
                   size_bytes = piece->count * sizeof(double);
    struct clusters part = *c;
    part.points = rows_of_piece(&c->points, piece);
    part.n = piece->count;
    part.weights = run_part(run, c->weights, offset, size_bytes);
    part.scales = run_part(run, c->scales, offset, size_bytes);
    part.labels = run_part(run, c->labels, offset, size_bytes);
    part.costs = run_part(run, c->costs, offset, size_bytes);
    cut_runs(run, &part);
    return part;
}

void clusters_count(struct run *run, const struct clusters *c)
{
    FOR_STEPS (step, run, .total = c->k + c->run_rows, .granule = c->sort_group,
               .bytes = 16.0 * (double)c->runs)
        RUN_LAUNCH(run, &c->program, &kernel_rank_labels, c->runs, c->sort_group,
                   .labels = c->labels, .n = c->n, .k = c->k, .run_rows = c->run_rows,
                   .histograms = c->histograms, .ranks = c->ranks, .from = step.first,
                   .to = step.first + step.count);
    FOR_STEPS (step, run, .total = c->k, .granule = ITEM_GROUP, .bytes = 8.0 * (double)c->runs + 8)
        RUN_LAUNCH(run, &c->program, &kernel_count_labels, ITEM_GROUPS(step.count),
                   .histograms = c->histograms, .k = c->k, .runs = c->runs, .offsets = c->offsets,
                   .counts = c->counts, STEP_ARGS(step));
}

static void sum_sorted(struct run *run, const struct clusters *c)
{
    clusters_count(run, c);
    FOR_STEPS (step, run, .total = c->k, .granule = c->sort_group,
               .bytes = 24.0 * (double)run->device->compute_units) /* of which it uses one */
        RUN_LAUNCH(run, &c->program, &kernel_place_labels, 1, c->sort_group, .counts = c->counts,
                   .from = step.first, .to = step.first + step.count, .starts = c->starts);
    FOR_STEPS (step, run, .total = c->n, .granule = ITEM_GROUP, .bytes = 32)
        RUN_LAUNCH(run, &c->program, &kernel_sort_rows, ITEM_GROUPS(step.count),
                   .labels = c->labels, STEP_ARGS(step), .k = c->k, .run_rows = c->run_rows,
                   .offsets = c->offsets, .ranks = c->ranks, .starts = c->starts,
                   .order = c->order);
    const uint64_t items = c->most_pieces * c->piece_items;
    FOR_STEPS (step, run, .total = items, .granule = ITEM_GROUP,
               .bytes = (double)rows_bytes(&c->points) / (double)items)
        RUN_LAUNCH(run, &c->program, &kernel_sum_pieces, ITEM_GROUPS(step.count),
                   CLUSTER_POINT_ARGS(c), .weights = c->weights, .scales = c->scales,
                   .live = c->live, .order = c->order, .starts = c->starts, .k = c->k,
                   STEP_ARGS(step), .sums = c->sums);
}

static void sum_runs(struct run *run, const struct clusters *c)
{
    const uint64_t runs = ceil_div(c->n, c->k * PIECE);
    FOR_STEPS (step, run, .total = runs, .granule = run->device->compute_units,
               .bytes = (double)rows_bytes(&c->points) / (double)runs)
        RUN_LAUNCH(run, &c->program, &kernel_sum_runs, step.count, 1, CLUSTER_POINT_ARGS(c),
                   .weights = c->weights, .scales = c->scales, .labels = c->labels,
                   .starts = c->starts, .k = c->k, .first = step.first, .sums = c->sums);
}

static void sum_in_groups(struct run *run, const struct clusters *c)
{
    const uint64_t tiles = ceil_div(c->points.columns, TOTALS_GROUP) + 1;
    const uint64_t run_rows = ceil_div(c->n, totalled_runs(run, c)),
                   runs = ceil_div(c->n, run_rows);
    struct program program = rows_program(
        &source_kmeans_totals, (struct measure){c->metric, GC_FLOAT64}, &c->points, &c->points);
    program_define(&program, OPTION_GROUP, TOTALS_GROUP);
    program_define(&program, OPTION_LABELS, round_up(c->k, 8));
    program_define(&program, OPTION_WEIGHTED, c->weights != NULL);
    FOR_STEPS (step, run, .total = runs * tiles, .granule = 4 * run->device->compute_units,
               .bytes = (double)rows_bytes(&c->points) / (double)(runs * tiles))
        RUN_LAUNCH(run, &program, &kernel_sum_in_groups, step.count, TOTALS_GROUP,
                   CLUSTER_POINT_ARGS(c), .weights = c->weights, .scales = c->scales,
                   .labels = c->labels, .starts = c->starts, .k = c->k, .run_rows = run_rows,
                   .runs = runs, .first_group = step.first, .sums = c->sums);
}

static void sum_short_rows(struct run *run, const struct clusters *c)
{
    const uint64_t runs = short_runs(run, c), groups = runs * c->problem_count;
    struct program program = rows_program(
        &source_kmeans_short_rows, (struct measure){c->metric, GC_FLOAT64}, &c->points, &c->points);
    program_define(&program, OPTION_COLUMNS, round_up(c->points.columns, 4));
    program_define(&program, OPTION_VECTOR, rows_vector(&c->points));
    program_define(&program, OPTION_WEIGHTED, c->weights != NULL);
    FOR_STEPS (step, run, .total = groups, .granule = 4 * run->device->compute_units,
               .bytes = (double)(rows_bytes(&c->points) + 8 * c->n) / (double)groups + 4096)
        RUN_LAUNCH(run, &program, &kernel_sum_short_rows, step.count, SHORT_ROWS_GROUP,
                   CLUSTER_POINT_ARGS(c), .weights = c->weights, .scales = c->scales,
                   .labels = c->labels, .starts = c->starts, .n = clusters_n(c), .k = clusters_k(c),
                   .run_rows = SHORT_RUN_ROWS, .runs = runs, .first_group = step.first,
                   .sums = c->sums);
}

static bool sums_in_runs(const struct run *run, const struct clusters *c)
{
    return !c->in_groups && run->device->has_fp64 && c->problem_count == 1 &&
           !c->points.layout->column_major && c->k * ceil_div(c->points.columns, 8) <= RUN_TOTALS &&
           c->n >= c->k * PIECE * run->device->compute_units;
}

bool clusters_sum_slowly(const struct run *run, const struct clusters *c)
{
    return c->points.columns > MOST_SHORT_COLUMNS && !sums_in_runs(run, c) &&
           !totalled_runs(run, c);
}

void clusters_mark_changes(struct run *run, const struct clusters *c, bool is_first,
                           struct buffer *summed, struct buffer *live)
{
    const uint64_t each = c->in_groups ? 1 : 64;
    FOR_STEPS (step, run, .total = c->n, .granule = each * ITEM_GROUP, .bytes = 16)
        RUN_LAUNCH(run, &c->program, &kernel_mark_changes, ITEM_GROUPS(ceil_div(step.count, each)),
                   .labels = c->labels, .summed = summed, .is_first = is_first, .each = each,
                   STEP_ARGS(step), .live = live);
}

void clusters_move(struct run *run, const struct clusters *c, const struct buffer *old,
                   struct buffer *moved)
{
    const uint64_t columns = c->points.columns;
    (sums_in_runs(run, c)    ? sum_runs
     : totalled_runs(run, c) ? sum_in_groups
     : short_runs(run, c)    ? sum_short_rows
                             : sum_sorted)(run, c);
    const double cells = (double)(c->k * columns) + (double)(c->n * columns) / PIECE;
    FOR_STEPS (step, run, .total = c->change_count, .granule = run->device->compute_units,
               .bytes = 16 * cells / (double)c->change_count)
        RUN_LAUNCH(run, &c->program, &kernel_move_centroids, step.count, c->mean_group,
                   .sums = c->sums, .starts = c->starts, .k = c->k, .columns = columns,
                   .span = c->span, .old = old, .moved = moved, .changes = c->changes,
                   .carried = c->carried, .live = c->live, .is_first = c->points.first_row == 0,
                   .first_group = step.first);
}

void clusters_fetch_changes(struct run *run, const struct clusters *c)
{
    run_read_later(run, c->host_changes, c->changes, 0, c->change_count * sizeof *c->host_changes);
}

double clusters_squared_move(const struct clusters *c, uint64_t label)
{
    double moved = 0;
    for (uint64_t change = label; change < c->change_count; change += c->k)
        moved += c->host_changes[change].moved;
    return moved;
}

void clusters_total_changes(struct run *run, const struct clusters *c)
{
    FOR_STEPS (step, run, .total = c->problem_count, .granule = run->device->compute_units,
               .bytes = 16 * (double)c->change_count / (double)c->problem_count + 256)
        RUN_LAUNCH(run, &c->program, &kernel_total_changes, step.count, c->mean_group,
                   .changes = c->changes, .k = clusters_k(c), .all = c->k,
                   .spans = c->change_count / c->k, .first_problem = step.first,
                   .movements = c->movements, .live = c->live, .needs_host = c->needs_host);
    if (!c->needs_host)
        run_read(run, c->host_movements, c->movements, 0,
                 c->problem_count * sizeof *c->host_movements);
}

void clusters_normalise(struct run *run, const struct clusters *c, const struct buffer *old,
                        struct buffer *moved)
{
    FOR_STEPS (step, run, .total = c->k, .granule = ITEM_GROUP,
               .bytes = 256.0 * (double)c->points.columns)
        RUN_LAUNCH(run, &c->program, &kernel_normalise_centroids, ITEM_GROUPS(step.count),
                   .old = old ? old : moved, .moved = moved, .k = c->k,
                   .columns = c->points.columns, .spans = c->change_count / c->k,
                   .changes = old ? c->changes : NULL, STEP_ARGS(step));
}
