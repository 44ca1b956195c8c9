/* The table for some tens of centroids on a GPU. */
#include "daemon/ops/primitives/band.h"
#include "daemon/ops/distance/distance.h"

/* These keep a group's work short. */
#define MOST_LAP_VALUES (UINT64_C(1) << 22) /* of B */
#define FEWEST_LAP_ROWS 48
#define MOST_LAP_ROWS 256

static void fill_band(struct run *run, struct work work)
{
    work = distance_larger_first(work);
    const uint64_t rows = work.a.rows.count, k = work.b.rows.count;
    const uint64_t lap_rows =
        min_u64(k, clamp_u64(MOST_LAP_VALUES / work.table.columns, FEWEST_LAP_ROWS, MOST_LAP_ROWS));
    struct program program = rows_program(&source_distance_band, work.measure, &work.a, &work.b);
    program_define(&program, OPTION_IN_LAPS, lap_rows < k);
    /* A row of the table is best written all at once. */
    const uint64_t at_once = BAND_USUAL_FEW * (work.measure.real == GC_FLOAT32 ? 2 : 1);
    const uint64_t band =
        band_define(&program, run->device, work.measure.real, &work.a, work.b.rows.count, at_once);
    FOR_STEPS (step, run, .total = ceil_div(k, lap_rows) * round_up(rows, band), .granule = band,
               .bytes = work.a_row_bytes + (double)lap_rows * work.real_bytes,
               .flops = (double)lap_rows * work.pair_flops, .is_progress = work.is_progress)
        FOR_LAPS (lap, step, rows) {
            work.table.first = lap.first;
            work.table.end = lap.end;
            RUN_LAUNCH(run, &program, &kernel_distance_band, ceil_div(lap.end - lap.first, band),
                       BAND_GROUP, TABLE_ARGS(work), .b_first = lap.number * lap_rows,
                       .b_end = min_u64((lap.number + 1) * lap_rows, k));
        }
}

const struct distance_variant distance_band = {
    .variant =
        {
            .name = "band",
            .help = "for GPUs and some tens of centroids: points pass through local memory",
            .group_size = BAND_GROUP,
            .local_bytes = BAND_LOCAL_BYTES,
        },
    .fill = fill_band,
};
