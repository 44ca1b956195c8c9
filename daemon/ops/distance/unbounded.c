/* Redoes the cells of a table that left their type's range on the way. The variants' own kernels
 * know nothing of this, so it costs them no time. */
#include "daemon/ops/distance/distance.h"
#include "daemon/ops/primitives/range.h"

#include <float.h>

#define GPU_GROUP 64
#define LAP_COLUMNS 65536
#define MOST_CARRIED_CELLS (UINT64_C(1) << 20)

static void redo_cells(struct run *run, struct work work, bool redoes_all)
{
    const uint64_t columns = work.table.columns, width = min_u64(columns, LAP_COLUMNS);
    const uint64_t cells = work.a.rows.count * work.b.rows.count, laps = ceil_div(columns, width);
    const uint64_t batch = laps > 1 ? min_u64(cells, MOST_CARRIED_CELLS) : cells;
    const uint64_t each = run->device->is_gpu ? 1 : min_u64(MIB / width, 1024);
    const uint64_t group_size = run->device->is_gpu ? GPU_GROUP : 1, granule = group_size * each;
    const struct program program =
        rows_program(&source_distance_unbounded, work.measure, &work.a, &work.b);
    struct buffer *carried =
        laps > 1 ? run_scratch(run, batch * 6 * gc_dtype_size(work.measure.real)) : NULL;
    for (uint64_t first = 0; first < cells && run_ok(run); first += batch) {
        const uint64_t count = min_u64(batch, cells - first);
        FOR_STEPS (step, run, .total = laps * round_up(count, granule), .granule = granule,
                   .most = round_up(range_most_operations(run->device) / width, granule),
                   .bytes = work.real_bytes, .flops = redoes_all ? 100.0 * (double)width : 0)
            FOR_LAPS (lap, step, count) {
                work.table.first = first + lap.first;
                work.table.end = first + lap.end;
                RUN_LAUNCH(run, &program, &kernel_distance_unbounded,
                           ceil_div(lap.end - lap.first, granule), group_size, TABLE_ARGS(work),
                           .redoes_all = redoes_all, .each = each, .left = lap.number * width,
                           .right = min_u64((lap.number + 1) * width, columns), .carried = carried,
                           .first_carried = first);
            }
    }
}

/* Without such values, no square of a difference underflows and no sum of 2^30 overflows. */
static bool has_extreme_values(struct run *run, const struct work *work)
{
    const struct range safe = work->measure.real == GC_FLOAT32 ? (struct range){0x1p-38, 0x1p47}
                                                               : (struct range){0x1p-457, 0x1p495};
    const struct gc_layout *a = work->a.layout, *b = work->b.layout;
    return range_is_exceeded(run, safe, b->dtype, work->b.buffer, gc_layout_count(b)) ||
           range_is_exceeded(run, safe, a->dtype, work->a.buffer, gc_layout_count(a));
}

static bool has_extreme_scales(struct run *run, const struct work *work)
{
    const enum gc_dtype real = work->measure.real;
    const struct range normal =
        real == GC_FLOAT32 ? (struct range){FLT_MIN, FLT_MAX} : (struct range){DBL_MIN, DBL_MAX};
    return range_is_exceeded(run, normal, real, work->b.scales, work->b.rows.count) ||
           range_is_exceeded(run, normal, real, work->a.scales, work->a.rows.count);
}

void distance_redo_out_of_range(struct run *run, const struct work *work)
{
    const enum gc_metric metric = work->measure.metric;
    if (run->device->flushes_denormals) { /* which leaves no sign in the table */
        if (has_extreme_values(run, work))
            redo_cells(run, *work, true);
        return;
    }
    /* Narrower types stay far from the ends of the one that they are computed in. */
    if (work->a.layout->dtype != work->measure.real && work->b.layout->dtype != work->measure.real)
        return;
    if (metric == GC_COSINE && has_extreme_scales(run, work))
        redo_cells(run, *work, true);
    /* In the other metrics no term is larger than the answer, and what underflows is under its
     * last digit. */
    if (metric != GC_EUCLIDEAN && metric != GC_DOT)
        return;
    if (work->has_small_table || has_extreme_values(run, work))
        redo_cells(run, *work, false);
}
