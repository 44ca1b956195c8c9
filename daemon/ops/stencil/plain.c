/* A work-item for each cell. */
#include "daemon/ops/stencil/tiles.h"

static void run_plain(struct run *run, const struct call *call)
{
    struct stencil_work s = stencil_describe(run, call, &source_stencil_plain, false);
    stencil_define_vector(&s, 1, false);
    stencil_launch_tiles(
        run, &s, (struct tiling){&kernel_stencil_plain, {1, 1, 1}, PLAIN_GROUP, PLAIN_GROUP});
}

const struct stencil_variant stencil_plain = {
    .variant =
        {
            .name = "plain",
            .help = "one work-item for each cell",
        },
    .run = run_plain,
};
