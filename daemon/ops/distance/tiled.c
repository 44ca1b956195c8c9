/* The table for many centroids on a GPU. */
#include "daemon/ops/distance/distance.h"

#define GPU_GROUP 256

static void fill_tiled(struct run *run, struct work work)
{
    const uint64_t each = work.measure.real == GC_FLOAT64 || run->device->has_few_registers ? 4 : 8,
                   tile = 16 * each;
    struct program program = rows_program(&source_distance_tiled, work.measure, &work.a, &work.b);
    program_define(&program, OPTION_EACH, each);
    program_define(&program, OPTION_SLICE, work.knobs[0]);
    program_define(&program, OPTION_A_COLUMN_MAJOR, work.a.layout->column_major);
    program_define(&program, OPTION_B_COLUMN_MAJOR, work.b.layout->column_major);
    program_define(&program, OPTION_A_VECTOR, min_u64(rows_vector(&work.a), each / 2));
    program_define(&program, OPTION_B_VECTOR, min_u64(rows_vector(&work.b), each / 2));
    FOR_STEPS (step, run,
               .total = ceil_div(work.a.rows.count, tile) * ceil_div(work.b.rows.count, tile),
               .bytes = (double)(tile * tile) * work.real_bytes,
               .flops = (double)(tile * tile) * work.pair_flops, .is_progress = work.is_progress) {
        set_range(&work, &step);
        RUN_LAUNCH(run, &program, &kernel_distance_tiled, step.count, GPU_GROUP, TABLE_ARGS(work));
    }
}

const struct distance_variant distance_tiled = {
    .variant =
        {
            .name = "tiled",
            .help = "for GPUs and many centroids: tiles of the table held in registers",
            .knobs = {{"slice", {8, 16}}},
            .group_size = GPU_GROUP,
            .local_bytes = 18 * KIB,
        },
    .fill = fill_tiled,
};
