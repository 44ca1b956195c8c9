/* Moving whole cache lines on a GPU. */
#include "daemon/ops/reblock/move.h"

#define GPU_GROUP 256

enum { SLABS_DEPTH, SLABS_ORDER };
enum { FOLLOW_OUTPUT = 1, FOLLOW_INPUT };

static void move_slabs(struct run *run, struct move move)
{
    struct work work = reblock_begin(move, &source_reblock_slabs, 16);
    const uint64_t group_units = GPU_GROUP * move.knobs[SLABS_DEPTH];
    const bool writes_grid = !move.to_bricks;
    program_define(&work.program, OPTION_GROUP, GPU_GROUP);
    program_define(&work.program, OPTION_NARROW, view_full_size(move.in, work.units) <= INT32_MAX);
    program_define(&work.program, OPTION_DEPTH, move.knobs[SLABS_DEPTH]);
    program_define(&work.program, OPTION_GRID_ORDER,
                   writes_grid == (move.knobs[SLABS_ORDER] == FOLLOW_OUTPUT));
    FOR_STEPS (step, run, .total = work.units, .granule = group_units,
               .bytes = 2.0 * (double)work.unit_bytes, .is_progress = true)
        RUN_LAUNCH(run, &work.program, &kernel_reblock_slabs, ceil_div(step.count, group_units),
                   GPU_GROUP, REBLOCK_ARGS(move, work, step));
}

const struct reblock_variant reblock_slabs = {
    .variant =
        {
            .name = "slabs",
            .help = "for GPUs: 16 bytes to each work-item, in whole cache lines at both ends",
            .knobs = {[SLABS_DEPTH] = {"depth", {2, 1, 4}},
                      [SLABS_ORDER] = {"order", {FOLLOW_OUTPUT, FOLLOW_INPUT}}},
            .group_size = GPU_GROUP,
        },
    .move = move_slabs,
};
