/* Bricks on a GPU. */
#include "daemon/ops/stencil/tiles.h"

#define BRICK_LOCAL_BYTES (32 * KIB)

static uint64_t box_bytes(const struct stencil_work *s, const uint64_t tile[3], uint64_t vector)
{
    uint64_t total = 0;
    for (uint64_t c = 0; c < s->inputs; c++) {
        uint64_t bytes = vector * s->real_bytes;
        for (int a = 0; a < 3; a++)
            bytes *= tile[a] + 2 * ceil_div(s->radius, a == 2 ? vector : 1) * s->uses[c][a];
        total += bytes;
    }
    return total;
}

static void run_brick(struct run *run, const struct call *call)
{
    struct stencil_work s = stencil_describe(run, call, &source_stencil_brick, false);
    const uint64_t vector = stencil_aligned_vector(&s, 16);
    const uint64_t least[] = {s.radius, s.radius, ceil_div(s.radius, vector)};
    uint64_t tile[3];
    for (int a = 0; a < 3; a++)
        tile[a] = s.arg.axes[a].padded == 1
                      ? 1
                      : max_u64(call->knobs[a] * (a == 2 ? 16 / s.real_bytes / vector : 1),
                                ceil_pow2(least[a]));
    /* The smallest tile, of 4 x 4 x 4 at order 8, always fits. */
    for (int a = 0; box_bytes(&s, tile, vector) > BRICK_LOCAL_BYTES ||
                    tile[0] * tile[1] * tile[2] > run->device->max_group_size;
         a = (a + 1) % 3)
        if (tile[a] / 2 >= least[a])
            tile[a] /= 2;
    stencil_define_vector(&s, vector, false);
    program_define(&s.program, OPTION_TILE_0, tile[0]);
    program_define(&s.program, OPTION_TILE_1, tile[1]);
    program_define(&s.program, OPTION_TILE_2, tile[2]);
    stencil_launch_tiles(run, &s,
                         (struct tiling){&kernel_stencil_brick,
                                         {tile[0], tile[1], tile[2] * vector},
                                         tile[0] * tile[1] * tile[2],
                                         1});
}

static const char *needs_bricks(const struct plan *plan, const struct device *device)
{
    return plan->args->stencil.input.layout.bricks ? NULL : "input is not in bricks";
}

const struct stencil_variant stencil_brick = {
    .variant =
        {
            .name = "brick",
            .help = "for GPUs: a tile of bricks and its halo in local memory",
            .knobs = {{"tile_x", {4, 2, 8}}, {"tile_y", {8, 4}}, {"tile_z", {4, 2, 8, 16}}},
            .group_size = PLAIN_GROUP,
            .local_bytes = BRICK_LOCAL_BYTES,
            .unsupported = needs_bricks,
        },
    .run = run_brick,
};
