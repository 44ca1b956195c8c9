/* A row-major grid on a GPU, or bricks under a wide stencil. */
#include "daemon/ops/stencil/tiles.h"

#define MOST_ROWS 4

enum { PENCIL_PLANES, PENCIL_ACROSS, PENCIL_GROUP, PENCIL_UNROLL, PENCIL_LEAD, PENCIL_ROWS };

/* Narrow vectors leave registers for more rows. A grid's last rows may be done twice. */
static uint64_t rows_each(const struct stencil_work *s, uint64_t wanted, uint64_t vector)
{
    const uint64_t size = s->arg.axes[1].size;
    if (s->inputs > 1)
        return 1;
    if (s->outputs == 1)
        wanted = min_u64(wanted * 16 / s->real_bytes / vector, MOST_ROWS);
    return s->in_bricks ? pow2_dividing(size, wanted) : min_u64(wanted, floor_pow2(size));
}

static void run_pencil(struct run *run, const struct call *call)
{
    struct stencil_work s = stencil_describe(run, call, &source_stencil_pencil, false);
    const uint64_t vector = pow2_dividing(s.arg.axes[2].size, stencil_aligned_vector(&s, 16)),
                   group = call->knobs[PENCIL_GROUP];
    /* In bricks, memory runs on down the rows of a block and not across to the next. */
    const uint64_t widest = min_u64(call->knobs[PENCIL_ACROSS],
                                    s.in_bricks ? 2 * ceil_pow2(s.block[2] / vector) : UINT64_MAX);
    const uint64_t rows = rows_each(&s, call->knobs[PENCIL_ROWS], vector);
    const uint64_t down = min_u64(ceil_pow2(s.arg.axes[1].size / rows), group / widest);
    const uint64_t across = min_u64(ceil_pow2(s.arg.axes[2].size / vector), group / down);
    stencil_define_vector(&s, vector, false);
    program_define(&s.program, OPTION_GROUP, group);
    program_define(&s.program, OPTION_ACROSS, across);
    program_define(&s.program, OPTION_ROWS, rows);
    program_define(&s.program, OPTION_UNROLL, call->knobs[PENCIL_UNROLL]);
    program_define(&s.program, OPTION_LEAD, call->knobs[PENCIL_LEAD]);
    program_define(&s.program, OPTION_LEAVES_EDGES, s.radius > 1);
    const bool leaves_row_ends =
        s.radius > 1 && vector == 1 && !s.in_bricks && s.arg.axes[2].size > 2 * s.radius;
    program_define(&s.program, OPTION_LEAVES_ROW_ENDS, leaves_row_ends);
    stencil_launch_tiles(run, &s,
                         (struct tiling){&kernel_stencil_pencil,
                                         {call->knobs[PENCIL_PLANES] * s.radius,
                                          group / across * rows, across * vector},
                                         group,
                                         1,
                                         .leaves_edges = s.radius > 1,
                                         .leaves_row_ends = leaves_row_ends});
}

const struct stencil_variant stencil_pencil = {
    .variant =
        {
            .name = "pencil",
            .help = "for GPUs: marches along x with the planes in registers",
            .knobs = {[PENCIL_PLANES] = {"planes", {4, 1, 2, 8, 16, 32}},
                      [PENCIL_ACROSS] = {"across", {32, 8, 16, 64, 128}},
                      [PENCIL_GROUP] = {"group", {GPU_GROUP, 128}},
                      [PENCIL_UNROLL] = {"unroll", {1, 2, 3}},
                      [PENCIL_LEAD] = {"lead", {1, 2, 3, 4, 6, 9}},
                      [PENCIL_ROWS] = {"rows", {1, 2}}},
            .group_size = GPU_GROUP,
        },
    .run = run_pencil,
};
