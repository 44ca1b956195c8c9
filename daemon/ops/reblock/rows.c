/* Moving runs of rows on a CPU. */
#include "daemon/ops/reblock/move.h"

#define MOST_SLAB_BYTES (4 * MIB)   /* that one work-item takes whole */
#define STREAM_FROM_BYTES (8 * MIB) /* a smaller output is better left in the cache */

static void move_rows(struct run *run, struct move move)
{
    struct work work = reblock_begin(move, &source_reblock_rows, 32);
    const struct bricks *bricks = &work.bricks;
    const uint64_t plane_bytes = bricks->block[1].value * bricks->block[2].value * work.unit_bytes;
    const uint64_t slab_bytes = plane_bytes * bricks->counts[2].value;
    const bool whole_slabs = slab_bytes <= MOST_SLAB_BYTES;
    const uint64_t piece_bytes = whole_slabs ? slab_bytes : work.unit_bytes;
    const uint64_t item_pieces = ceil_div(move.knobs[0] * KIB, piece_bytes);
    const bool whole_lines = !move.to_bricks || plane_bytes % 64 == 0;
    const uint64_t brick_row = bricks->block[2].value;
    program_define(&work.program, OPTION_RUN,
                   brick_row == pow2_dividing(brick_row, 16) ? brick_row : 0);
    program_define(&work.program, OPTION_STREAMS,
                   whole_lines && work.unit_bytes >= 16 &&
                       view_full_size(move.in, work.units * work.unit_bytes) >= STREAM_FROM_BYTES);
    FOR_STEPS (step, run, .total = work.units * work.unit_bytes / piece_bytes,
               .granule = item_pieces, .bytes = 2.0 * (double)piece_bytes, .is_progress = true)
        RUN_LAUNCH(run, &work.program, whole_slabs ? &kernel_reblock_rows : &kernel_reblock_units,
                   ceil_div(step.count, item_pieces), 1, REBLOCK_ARGS(move, work, step),
                   .each = item_pieces);
}

const struct reblock_variant reblock_rows = {
    .variant =
        {
            .name = "rows",
            .help = "for CPUs: a run of rows to each core, with streaming stores",
            .knobs = {{"item_kib", {128, 32, 512, 2048}}},
        },
    .move = move_rows,
};
