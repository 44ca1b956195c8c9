/* A grid [field][x][y][z] and its bricks [field][X][Y][Z][x][y][z], with z counted in UNITs.
 * TO_BRICKS says which of them is read. Padding is written as zero, and never read.
 *
 * A slab is the cells of one x and one Y: a run of whole rows in the grid, and one plane of each of
 * a row of bricks. Both ends of a slab's copy therefore move whole cache lines. */
#include "kernels/addressing.h"

/* The host's half is in daemon/ops/reblock.c. */
struct bricks {
    ulong grid[3];
    struct divisor counts[3], block[3];
};

struct slab {
    ulong in_grid, in_bricks; /* where it starts in each */
    ulong rows;               /* that are not padding */
};

/* Slabs are numbered [field][X][Y][x], so neighbours fill the same bricks. */
INLINE struct slab find_slab(struct bricks b, ulong index)
{
    const ulong x_in_brick = split(&index, b.block[0]), brick_row = index;
    const ulong y = split(&index, b.counts[1]) * b.block[1].value;
    const ulong x = split(&index, b.counts[0]) * b.block[0].value + x_in_brick;
    return (struct slab){
        .in_grid = ((index * b.grid[0] + x) * b.grid[1] + y) * b.grid[2],
        .in_bricks = (brick_row * b.counts[2].value * b.block[0].value + x_in_brick) *
                     b.block[1].value * b.block[2].value,
        .rows = x < b.grid[0] ? min(b.block[1].value, b.grid[1] - y) : 0,
    };
}
