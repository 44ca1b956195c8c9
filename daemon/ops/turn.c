#include "daemon/ops/turn.h"

#include "daemon/ops/addressing.h"
#include "kernels.h"

#define MOST_TILE UINT64_C(64)
#define CPU_TILE_ROWS 4096

/* The kernels' half is in kernels/turn.cl. */
struct turn {
    uint64_t rows, padded_rows, lines, first;
    struct divisor tiles;
    struct divisor fields, block[3];
    struct divisor plane, bricks_along_z;
    uint64_t ny, nz, field_cells;
};

static struct turn turn_of(const struct gc_layout *target)
{
    const uint64_t cells = gc_layout_count(target);
    if (!target->bricks) {
        const uint64_t lines = target->shape[target->ndim - 1];
        return (struct turn){cells / lines, cells / lines, lines};
    }
    const uint64_t *counts = target->shape + target->ndim - 6, *block = counts + 3;
    const uint64_t lines = counts[1] * block[1] * counts[2] * block[2],
                   field_cells = counts[0] * block[0] * lines, fields = cells / field_cells;
    return (struct turn){
        .rows = fields * target->grid[0],
        .padded_rows = cells / lines,
        .lines = lines,
        .fields = divisor_of(fields),
        .block = {divisor_of(block[0]), divisor_of(block[1]), divisor_of(block[2])},
        .plane = divisor_of(block[1] * block[2]),
        .bricks_along_z = divisor_of(counts[2]),
        .ny = target->grid[1],
        .nz = target->grid[2],
        .field_cells = field_cells,
    };
}

void turn_into(struct run *run, const struct gc_layout *target, const struct buffer *from,
               struct buffer *to, bool is_progress)
{
    if (gc_layout_count(target) == 0)
        return;
    const bool on_gpu = run->device->is_gpu;
    const uint64_t size = gc_dtype_size(target->dtype),
                   tile = size > 4 ? MOST_TILE / 2
                                   : MOST_TILE; /* well within 32 KiB of local memory */
    const uint64_t tile_rows = on_gpu ? tile : CPU_TILE_ROWS, group_size = on_gpu ? 4 * tile : 1;
    struct program program = {.source = &kernel_turn};
    program_define(&program, "UNIT_BYTES", size);
    program_define(&program, "TO_BRICKS", target->bricks);
    program_define(&program, "TILE", tile);
    program_define(&program, "ROWS", tile_rows);
    program_define(&program, "GROUP", group_size);
    const struct index_map map =
        index_map_of(target->ndim - (target->bricks ? 6 : 1), target->shape, &program);
    struct turn turn = turn_of(target);
    turn.tiles = divisor_of(ceil_div(turn.lines, tile));
    FOR_STEPS (step, run, .total = turn.tiles.value * ceil_div(turn.padded_rows, tile_rows),
               .bytes = (double)(2 * size * tile * min_u64(tile_rows, turn.padded_rows)),
               .most = 1 << 22, .is_progress = is_progress) {
        turn.first = step.first;
        RUN_LAUNCH(run, &program, "turn", step.count, group_size,
                   {ARG_BUFFER(from), ARG_BUFFER(to), ARG_STRUCT(map), ARG_STRUCT(turn)});
    }
}

struct buffer *turn_to_rows(struct run *run, struct gc_layout *layout, struct buffer *input)
{
    if (!layout->column_major)
        return input;
    layout->column_major = false;
    struct buffer *turned = run_scratch(run, gc_layout_bytes(layout));
    turn_into(run, layout, input, turned, false);
    return turned;
}
