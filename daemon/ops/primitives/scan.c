#include "daemon/ops/primitives/scan.h"

#define BLOCK_ARGS .narrow = narrow, .wide = narrow ? NULL : totals, .count = count, STEP_ARGS(step)

/* With no `narrow`, the totals replace the values. */
static void scan(struct run *run, const struct buffer *narrow, uint64_t count,
                 struct buffer *totals, struct buffer *largest)
{
    const bool on_gpu = run->device->is_gpu;
    const uint64_t each = on_gpu ? 64 : 4096, group_size = on_gpu ? 64 : 1,
                   blocks = ceil_div(count, each);
    struct program program = {&source_primitives_scan};
    program_define(&program, OPTION_EACH, each);
    struct buffer *sums = run_scratch(run, (blocks + 1) * sizeof(uint64_t));
    FOR_STEPS (step, run, .total = blocks > 1 || largest ? blocks : 0, .granule = group_size,
               .bytes = 16.0 * (double)each)
        RUN_LAUNCH(run, &program, &kernel_add_up_blocks, ceil_div(step.count, group_size),
                   group_size, BLOCK_ARGS, .sums = sums, .largest = largest);
    if (blocks > 1)
        scan(run, NULL, blocks, sums, NULL);
    FOR_STEPS (step, run, .total = blocks, .granule = group_size, .bytes = 32.0 * (double)each)
        RUN_LAUNCH(run, &program, &kernel_scan_blocks, ceil_div(step.count, group_size), group_size,
                   BLOCK_ARGS, .starts = blocks > 1 ? sums : NULL, .totals = totals);
}

void scan_counts(struct run *run, const struct buffer *counts, uint64_t count,
                 struct buffer *offsets, struct buffer *largest)
{
    scan(run, counts, count, offsets, largest);
}
