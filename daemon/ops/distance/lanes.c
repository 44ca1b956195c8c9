/* The table on a CPU. */
#include "daemon/ops/distance/distance.h"

#define FEW_ON_CPU                                                                                 \
    12               /* with no more rows on one side, reading the other is what takes the time    \
                      */
#define SHORT_ROW 24 /* joining the lanes would cost more than transposing such rows */
#define MOST_BLOCK_VALUES (UINT64_C(1) << 24) /* of A, which keeps a core's work short */

static void fill_lanes(struct run *run, struct work work)
{
    const uint64_t block =
        min_u64(work.knobs[0], floor_pow2(MOST_BLOCK_VALUES / work.table.columns));
    const bool few = min_u64(work.a.rows.count, work.b.rows.count) <= FEW_ON_CPU;
    if (few)
        work = distance_larger_first(work);
    const uint64_t lanes = 64 / (uint64_t)work.real_bytes, k = work.b.rows.count;
    struct program program = rows_program(&source_distance_lanes, work.measure, &work.a, &work.b);
    program_define(&program, OPTION_LANES, lanes);
    program_define(&program, OPTION_BLOCK, block);
    program_define(&program, OPTION_SHORT_ROW, SHORT_ROW);
    program_define(&program, OPTION_IN_STRIPS,
                   work.a.layout->column_major || work.a.layout->dtype != work.measure.real);
    const uint64_t cores = run->device->compute_units;

    if (few) {
        const struct buffer *packed = rows_packed(run, work.measure, &work.b);
        KERNEL_LIKE(kernel_distance_along)
        kernel = work.a.layout->column_major       ? &kernel_distance_across
                 : work.table.columns <= SHORT_ROW ? &kernel_distance_transposed
                                                   : &kernel_distance_along;
        FOR_STEPS (step, run, .total = work.a.rows.count, .granule = block * cores,
                   .bytes = work.a_row_bytes, .flops = work.pair_flops * (double)k,
                   .is_progress = work.is_progress) {
            set_range(&work, &step);
            RUN_LAUNCH(run, &program, kernel, ceil_div(step.count, block), 1, TABLE_ARGS(work),
                       .packed = packed);
        }
        return;
    }
    const double pairs = (double)(min_u64(work.a.rows.count, block) * 2 * lanes);
    FOR_STEPS (step, run, .total = ceil_div(work.a.rows.count, block) * ceil_div(k, 2 * lanes),
               .granule = cores, .bytes = pairs * work.real_bytes, .flops = pairs * work.pair_flops,
               .is_progress = work.is_progress) {
        set_range(&work, &step);
        RUN_LAUNCH(run, &program, &kernel_distance_panels, step.count, 1, TABLE_ARGS(work));
    }
}

const struct distance_variant distance_lanes = {
    .variant =
        {
            .name = "lanes",
            .help = "for CPUs: a block of points to each core, in vectors",
            .knobs = {{"block", {1024, 256, 512, 4096}}},
            .unsupported = needs_cpu,
        },
    .fill = fill_lanes,
};
