#include "daemon/ops/stencil/tiles.h"

#define STREAM_FROM_BYTES (8 * MIB)

uint64_t stencil_set_tile(struct stencil_work *s, const uint64_t tile[3])
{
    uint64_t count = s->fields;
    for (int a = 0; a < 3; a++) {
        s->arg.axes[a].tile = tile[a];
        s->arg.axes[a].tiles = divisor_of(ceil_div(s->arg.axes[a].padded, tile[a]));
        count *= s->arg.axes[a].tiles.value;
    }
    return count;
}

void stencil_define_vector(struct stencil_work *s, uint64_t vector, bool streams)
{
    s->vector = vector;
    program_define(&s->program, OPTION_VECTOR, vector);
    program_define(&s->program, OPTION_STREAMS, streams);
    program_define(&s->program, OPTION_RAGGED, s->in_bricks && s->arg.axes[2].size % vector);
}

uint64_t stencil_aligned_vector(const struct stencil_work *s, uint64_t bytes)
{
    return pow2_dividing(s->in_bricks ? s->block[2] : s->arg.axes[2].padded, bytes / s->real_bytes);
}

bool stencil_is_past_cache(const struct call *call)
{
    return view_full_size(call->in[0], gc_layout_bytes(call->out[0].layout)) >= STREAM_FROM_BYTES;
}

static void add_edges(struct run *run, struct stencil_work *s, int axis)
{
    const uint64_t all = stencil_set_tile(s, (uint64_t[]){1, 1, s->vector});
    const uint64_t count = all / s->arg.axes[axis].tiles.value * 2;
    s->arg.axes[axis].tiles = divisor_of(2);
    FOR_STEPS (step, run, .total = count, .granule = PLAIN_GROUP, .bytes = 256) {
        s->arg.first = step.first;
        s->arg.end = step.first + step.count;
        RUN_LAUNCH(run, &s->program, &kernel_stencil_edges, ceil_div(step.count, PLAIN_GROUP),
                   PLAIN_GROUP, .in = s->in, .out = s->call->out[0].buffer, .stencil = s->arg,
                   .not_finite = s->not_finite, .axis = axis);
    }
}

void stencil_launch_tiles(struct run *run, struct stencil_work *s, struct tiling how)
{
    const struct call *call = s->call;
    stencil_refuse_inexact(run, call);
    s->arg.group_tiles = how.group_tiles;
    s->not_finite = run_scratch(run, sizeof s->arg.stamp);
    s->arg.stamp = now_ns();
    const uint64_t tiles = stencil_set_tile(s, how.tile);
    FOR_STEPS (step, run, .total = tiles, .granule = how.group_tiles,
               .bytes = call->plan->bytes / (double)tiles,
               .flops = call->plan->flops / (double)tiles, .is_progress = true) {
        s->arg.first = step.first;
        s->arg.end = step.first + step.count;
        RUN_LAUNCH(run, &s->program, how.kernel, ceil_div(step.count, how.group_tiles),
                   how.group_size, .in = s->in, .out = call->out[0].buffer, .stencil = s->arg,
                   .not_finite = s->not_finite);
    }
    for (int axis = 0; axis < 3 && how.leaves_edges; axis++)
        if ((s->boundary[axis] == GC_ONE_SIDED && s->arg.axes[axis].size > 1) ||
            (axis == 2 && how.leaves_row_ends))
            add_edges(run, s, axis);
    stencil_redo_out_of_range(run, s);
}
