#include "daemon/ops/primitives/transpose.h"

#include "daemon/ops/primitives/addressing.h"

#define MOST_TILE UINT64_C(64)
#define CPU_TILE_ROWS 4096

static struct transpose transpose_of(const struct gc_layout *target)
{
    const uint64_t cells = gc_layout_count(target);
    if (!target->bricks) {
        const uint64_t lines = target->shape[target->ndim - 1];
        return (struct transpose){cells / lines, cells / lines, lines};
    }
    const uint64_t *counts = target->shape + target->ndim - 6, *block = counts + 3;
    const uint64_t lines = counts[1] * block[1] * counts[2] * block[2],
                   field_cells = counts[0] * block[0] * lines, fields = cells / field_cells;
    return (struct transpose){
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

void transpose_into(struct run *run, const struct gc_layout *target, const struct buffer *from,
                    struct buffer *to, bool is_progress)
{
    if (gc_layout_count(target) == 0)
        return;
    const bool on_gpu = run->device->is_gpu;
    const uint64_t size = gc_dtype_size(target->dtype),
                   tile = size > 4 ? MOST_TILE / 2
                                   : MOST_TILE; /* well within 32 KiB of local memory */
    const uint64_t tile_rows = on_gpu ? tile : CPU_TILE_ROWS, group_size = on_gpu ? 4 * tile : 1;
    struct program program = {.source = &source_primitives_transpose};
    program_define(&program, OPTION_UNIT_BYTES, size);
    program_define(&program, OPTION_TO_BRICKS, target->bricks);
    program_define(&program, OPTION_TILE, tile);
    program_define(&program, OPTION_ROWS, tile_rows);
    program_define(&program, OPTION_GROUP, group_size);
    const struct index_map map =
        index_map_of(target->ndim - (target->bricks ? 6 : 1), target->shape, &program);
    struct transpose tiling = transpose_of(target);
    tiling.tiles = divisor_of(ceil_div(tiling.lines, tile));
    FOR_STEPS (step, run, .total = tiling.tiles.value * ceil_div(tiling.padded_rows, tile_rows),
               .bytes = (double)(2 * size * tile * min_u64(tile_rows, tiling.padded_rows)),
               .most = 1 << 22, .is_progress = is_progress) {
        tiling.first = step.first;
        RUN_LAUNCH(run, &program, &kernel_transpose, step.count, group_size, .in = from, .out = to,
                   .map = map, .t = tiling);
    }
}

struct view transpose_to_rows(struct run *run, struct view input, struct gc_layout *layout)
{
    *layout = *input.layout;
    input.layout = layout;
    if (!layout->column_major)
        return input;
    layout->column_major = false;
    struct buffer *rows = run_scratch(run, gc_layout_bytes(layout));
    transpose_into(run, layout, input.buffer, rows, false);
    input.buffer = rows;
    return input;
}
