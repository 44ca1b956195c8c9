/* A group copies GROUP * DEPTH units of a run of slabs (see bricks.h), loading them all before it
 * stores any. Work-items follow the grid's order with GRID_ORDER, and otherwise the bricks'. */
#include "kernels/reblock/bricks.h"

kernel GROUP_OF(GROUP) void reblock_slabs(global const UNIT *restrict in, global UNIT *restrict out,
                                          struct bricks b, ulong first, ulong end)
{
    const ulong plane = b.block[1].value * b.block[2].value;
    UNIT units[DEPTH];
    ulong to[DEPTH];
    UNROLLED (i, DEPTH) {
        ulong index = first + (get_group_id(0) * DEPTH + i) * GROUP + get_local_id(0), y, brick;
        const bool wanted = index < end;
        const ulong z_in_brick = split(&index, b.block[2]);
        if (GRID_ORDER)
            brick = split(&index, b.counts[2]), y = split(&index, b.block[1]);
        else
            y = split(&index, b.block[1]), brick = split(&index, b.counts[2]);

        const struct slab slab = find_slab(b, index);
        const ulong z = brick * b.block[2].value + z_in_brick;
        const ulong in_grid = slab.in_grid + y * b.grid[2] + z;
        const ulong in_bricks =
            slab.in_bricks + brick * b.block[0].value * plane + y * b.block[2].value + z_in_brick;
        const bool inside = wanted && y < slab.rows && z < b.grid[2];
        units[i] = inside ? in[TO_BRICKS ? in_grid : in_bricks] : (UNIT)0;
        to[i] = TO_BRICKS ? (wanted ? in_bricks : ULONG_MAX) : (inside ? in_grid : ULONG_MAX);
    }
    UNROLLED (i, DEPTH)
        if (to[i] != ULONG_MAX)
            out[to[i]] = units[i];
}
