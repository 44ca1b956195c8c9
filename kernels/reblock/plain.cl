/* One work-item per element of the bricks (see bricks.h). */
#include "kernels/reblock/bricks.h"

#pragma options TO_BRICKS

kernel void reblock_plain(global const UNIT *restrict in, global UNIT *restrict out,
                          struct bricks b, ulong first, ulong end)
{
    const ulong in_bricks = first + get_global_id(0);
    if (in_bricks >= end)
        return;
    ulong rest = in_bricks, cell[3];
    for (int axis = 2; axis >= 0; axis--)
        cell[axis] = split(&rest, b.block[axis]);
    for (int axis = 2; axis >= 0; axis--)
        cell[axis] += split(&rest, b.counts[axis]) * b.block[axis].value;

    const bool inside = cell[0] < b.grid[0] && cell[1] < b.grid[1] && cell[2] < b.grid[2];
    const ulong in_grid =
        ((rest * b.grid[0] + cell[0]) * b.grid[1] + cell[1]) * b.grid[2] + cell[2];
    if (TO_BRICKS)
        out[in_bricks] = inside ? in[in_grid] : 0;
    else if (inside)
        out[in_grid] = in[in_bricks];
}
