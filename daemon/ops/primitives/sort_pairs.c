#include "daemon/ops/primitives/sort_pairs.h"

#define SORT_ARGS                                                                                  \
    .from = pairs->buffer, .to = *spare, .offsets = pairs->offsets, .list = pairs->list,           \
    STEP_ARGS(step)

void sort_pairs(struct run *run, struct pairs *pairs, struct buffer **spare)
{
    const bool on_gpu = run->device->is_gpu;
    const uint64_t each = on_gpu ? 2 : 1024, group_size = on_gpu ? 256 : 1,
                   first_width = on_gpu ? 32 : 16;
    struct program program = {&source_primitives_sort_pairs};
    program_define(&program, OPTION_EACH, each);
    program_define(&program, OPTION_RUN, first_width);
    for (uint64_t width = 1; width < pairs->longest; width = width == 1 ? first_width : 2 * width) {
        FOR_STEPS (step, run, .total = pairs->list.count, .granule = each * group_size,
                   .bytes = 8 * PAIR_BYTES, .kind = width == 1) {
            const uint64_t groups = ceil_div(step.count, each * group_size);
            if (width == 1)
                RUN_LAUNCH(run, &program, &kernel_sort_runs, groups, group_size, SORT_ARGS);
            else
                RUN_LAUNCH(run, &program, &kernel_merge_runs, groups, group_size, SORT_ARGS,
                           .width = width);
        }
        struct buffer *sorted = *spare;
        *spare = pairs->buffer;
        pairs->buffer = sorted;
    }
}
