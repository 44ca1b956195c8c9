/* The table for a few centroids on a GPU, where reading the points is what takes the time. */
#include "daemon/ops/distance/distance.h"

#define GPU_GROUP 256

enum { STREAM_DEPTH, STREAM_LOADS };

static void fill_stream(struct run *run, struct work work)
{
    work = distance_larger_first(work);
    const struct buffer *packed = rows_packed(run, work.measure, &work.b);
    const bool column_major = work.a.layout->column_major;
    const uint64_t columns = work.table.columns, k = work.b.rows.count;
    const uint64_t vector =
        pow2_dividing(column_major ? work.a.rows.count : columns, 16 / (uint64_t)work.real_bytes);
    const uint64_t few = min_u64(ceil_pow2(k), 8), loads = work.knobs[STREAM_LOADS];
    /* Enough work-items to each row that each has only a few loads to wait for. Each centroid's
     * totals must be joined, so several get a smaller subgroup, if it still reads 64 bytes at once.
     */
    const uint64_t widest = min_u64(floor_pow2(columns / (vector * loads)), 32);
    const uint64_t subgroup =
        column_major
            ? min_u64(floor_pow2(columns / (8 * loads)), 8)
            : min_u64(max_u64(widest / few, 64 / (vector * (uint64_t)work.real_bytes)), widest);
    const uint64_t group_rows = GPU_GROUP / subgroup * (column_major ? vector : 1);

    struct program program = rows_program(&source_distance_stream, work.measure, &work.a, &work.b);
    program_define(&program, OPTION_GROUP, GPU_GROUP);
    program_define(&program, OPTION_COLUMN_MAJOR, column_major);
    program_define(&program, OPTION_VECTOR, vector);
    program_define(&program, OPTION_SUBGROUP, subgroup);
    program_define(&program, OPTION_FEW, few);
    program_define(&program, OPTION_DEPTH, work.knobs[STREAM_DEPTH]);
    FOR_STEPS (step, run, .total = ceil_div(k, few) * round_up(work.a.rows.count, group_rows),
               .granule = group_rows, .bytes = work.a_row_bytes, .is_progress = work.is_progress)
        FOR_LAPS (lap, step, work.a.rows.count) {
            work.table.first = lap.first;
            work.table.end = lap.end;
            RUN_LAUNCH(run, &program, &kernel_distance_stream,
                       ceil_div(lap.end - lap.first, group_rows), GPU_GROUP, TABLE_ARGS(work),
                       .packed = packed, .j = lap.number * few);
        }
}

const struct distance_variant distance_stream = {
    .variant =
        {
            .name = "stream",
            .help = "for GPUs and a few centroids: wide loads, and a subgroup to each point",
            .knobs =
                {[STREAM_DEPTH] = {"depth", {4, 2, 8}}, [STREAM_LOADS] = {"loads", {2, 1, 4, 8}}},
            .group_size = GPU_GROUP,
        },
    .fill = fill_stream,
};
