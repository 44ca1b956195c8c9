/* One work-item per element of the bricks (see bricks.h). The grid may be in either order. */
#include "kernels/reblock/bricks.h"

kernel void reblock_plain(global const UNIT *restrict in, global UNIT *restrict out,
                          struct bricks b, ulong first, ulong end, struct index_map map)
{
    const ulong in_bricks = first + get_global_id(0);
    if (in_bricks >= end)
        return;
    ulong rest = in_bricks, cell[3], run;
    for (int axis = 2; axis >= 0; axis--)
        cell[axis] = split(&rest, b.block[axis]);
    for (int axis = 2; axis >= 0; axis--)
        cell[axis] += split(&rest, b.counts[axis]) * b.block[axis].value;

    const bool inside = cell[0] < b.grid[0] && cell[1] < b.grid[1] && cell[2] < b.grid[2];
    const ulong in_grid =
        ((rest * b.grid[0] + cell[0]) * b.grid[1] + cell[1]) * b.grid[2] + cell[2];
    if (TO_BRICKS)
        out[in_bricks] = inside ? in[stored_at(&map, in_grid, &run)] : 0;
    else if (inside)
        out[in_grid] = in[in_bricks];
}
