#include "daemon/ops/turn.h"

#include "daemon/ops/addressing.h"
#include "kernels.h"

#define MOST_TILE UINT64_C(64)

void turn_to_rows(struct run *run, const struct gc_layout *layout, const struct buffer *from,
                  struct buffer *to)
{
    if (gc_layout_count(layout) == 0)
        return;
    const uint64_t size = gc_dtype_size(layout->dtype),
                   tile = size > 4 ? MOST_TILE / 2 : MOST_TILE; /* in 32 KiB of local memory */
    const uint64_t group_size = run->device->is_gpu ? 4 * tile : 1;
    const uint64_t length = layout->shape[layout->ndim - 1],
                   rows = gc_layout_count(layout) / length;
    struct program program = {.source = &kernel_turn};
    program_define(&program, "UNIT_BYTES", size);
    program_define(&program, "TILE", tile);
    program_define(&program, "GROUP", group_size);
    const struct index_map map = index_map_reversing(layout->ndim - 1, layout->shape, &program);
    const struct divisor tiles = divisor_of(ceil_div(length, tile));
    FOR_STEPS (step, run, .total = tiles.value * ceil_div(rows, tile),
               .bytes = (double)(2 * size * tile * tile), .most = 1 << 22)
        RUN_LAUNCH(run, &program, "turn", step.count, group_size,
                   {ARG_BUFFER(from), ARG_BUFFER(to), ARG_STRUCT(map), ARG_U64(rows),
                    ARG_U64(length), ARG_STRUCT(tiles), ARG_U64(step.first)});
}
