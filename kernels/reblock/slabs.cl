/* A group copies GROUP * DEPTH units of a run of slabs (see bricks.h), loading them all before it
 * stores any. Work-items follow the grid's order with GRID_ORDER, and otherwise the bricks'. */
#include "kernels/reblock/bricks.h"

#pragma options DEPTH GRID_ORDER GROUP TO_BRICKS

kernel GROUP_OF(GROUP) void reblock_slabs(global const UNIT *restrict in, global UNIT *restrict out,
                                          struct bricks b, ulong first, ulong end)
{
    const index_t bz = b.block[2].value, nz = b.grid[2], nowhere = -1;
    const index_t brick_units = b.block[0].value * b.block[1].value * bz;
    UNIT units[DEPTH];
    index_t to[DEPTH];
    UNROLLED (i, DEPTH) {
        index_t index = first + (get_group_id(0) * DEPTH + i) * GROUP + get_local_id(0), y, brick;
        const bool wanted = index < (index_t)end;
        const index_t z_in_brick = split_index(&index, b.block[2]);
        if (GRID_ORDER)
            brick = split_index(&index, b.counts[2]), y = split_index(&index, b.block[1]);
        else
            y = split_index(&index, b.block[1]), brick = split_index(&index, b.counts[2]);

        const struct slab slab = find_slab(b, index);
        const index_t z = brick * bz + z_in_brick, in_grid = slab.in_grid + y * nz + z;
        const index_t in_bricks = slab.in_bricks + brick * brick_units + y * bz + z_in_brick;
        const bool inside = wanted && y < slab.rows && z < nz;
        units[i] = inside ? in[TO_BRICKS ? in_grid : in_bricks] : (UNIT)0;
        to[i] = TO_BRICKS ? (wanted ? in_bricks : nowhere) : (inside ? in_grid : nowhere);
    }
    UNROLLED (i, DEPTH)
        if (to[i] != nowhere)
            out[to[i]] = units[i];
}
