/* From F order to bricks in one pass. Its kernel is kernels/primitives/transpose.cl. */
#include "daemon/ops/primitives/transpose.h"
#include "daemon/ops/reblock/move.h"

#define GPU_GROUP 256

static void move_turned(struct run *run, struct move move)
{
    transpose_into(run, move.bricked, move.in.buffer, move.out, true);
}

static const char *needs_column_major(const struct plan *plan, const struct device *device)
{
    return plan->args->reblock.input.layout.column_major ? NULL : "input is not in F order";
}

const struct reblock_variant reblock_turned = {
    .variant =
        {
            .name = "turned",
            .help = "for F order: a tile is read along one axis, and written along the others",
            .group_size = GPU_GROUP,
            .unsupported = needs_column_major,
        },
    .move = move_turned,
    .takes_column_major = true,
};
