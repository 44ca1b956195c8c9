/* A grid or bricks on a CPU. */
#include "daemon/ops/stencil/tiles.h"

#define CPU_ITEM_CELLS 65536
#define MOST_BRICK_CELLS (UINT64_C(1) << 20) /* that one work-item takes whole */

enum { ROWS_PLANES, ROWS_CELLS }; /* of a tile, and in one plane of it */

static void run_rows(struct run *run, const struct call *call)
{
    struct stencil_work s = stencil_describe(run, call, &source_stencil_rows, false);
    if (!s.in_bricks) { /* vectors run on from row to row, so a plane is cut up as one row */
        s.arg.axes[2].padded *= s.arg.axes[1].padded;
        s.arg.axes[1].padded = 1;
    }
    const uint64_t length = s.arg.axes[2].padded, aligned = stencil_aligned_vector(&s, 64);
    const bool whole_bricks =
        s.in_bricks && s.block[0] * s.block[1] * s.block[2] <= MOST_BRICK_CELLS;
    struct tiling how = {&kernel_stencil_rows, {s.block[0], s.block[1], s.block[2]}, 1};
    uint64_t vector = aligned;
    if (!whole_bricks) {
        how.tile[2] = ceil_div(length, ceil_div(length, call->knobs[ROWS_CELLS]));
        if (s.in_bricks)
            how.tile[1] = min_u64(call->knobs[ROWS_CELLS] / how.tile[2], s.arg.axes[1].padded);
        how.tile[0] = min_u64(call->knobs[ROWS_PLANES], s.arg.axes[0].padded);
        how.tile[2] = round_up(how.tile[2], 16);
        vector = s.in_bricks ? aligned : min_u64(floor_pow2(length), 64 / s.real_bytes);
    }
    program_define(&s.program, OPTION_WHOLE_BRICKS, whole_bricks);
    how.group_tiles = ceil_div(CPU_ITEM_CELLS, how.tile[0] * how.tile[1] * how.tile[2]);
    /* On AMD's cores, streams that lie a multiple of 2 KiB apart take six times as long. */
    stencil_define_vector(&s, vector,
                          s.outputs == 1 && vector == aligned && vector * s.real_bytes >= 32 &&
                              stencil_is_past_cache(call));
    stencil_launch_tiles(run, &s, how);
}

const struct stencil_variant stencil_rows = {
    .variant =
        {
            .name = "rows",
            .help = "for CPUs: a cache-sized tile or a brick to each core, in vectors",
            .knobs = {[ROWS_PLANES] = {"planes", {32, 8, 128}},
                      [ROWS_CELLS] = {"cells", {8192, 2048, 32768}}},
            .unsupported = needs_cpu,
        },
    .run = run_rows,
};
