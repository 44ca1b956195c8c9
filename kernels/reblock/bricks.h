/* A grid [field][x][y][z] and its bricks [field][X][Y][Z][x][y][z], with z counted in UNITs.
 * TO_BRICKS says which of them is read. Padding is written as zero, and never read.
 *
 * A slab is the cells of one x and one Y: a run of whole rows in the grid, and one plane of each of
 * a row of bricks. Both ends of a slab's copy therefore move whole cache lines. */
#include "kernels/primitives/addressing.h"
#include "kernels/reblock/args.h"

struct slab {
    index_t in_grid, in_bricks; /* where it starts in each */
    index_t rows;               /* that are not padding */
};

/* Slabs are numbered [field][X][Y][x], so neighbours fill the same bricks. */
INLINE struct slab find_slab(struct bricks b, index_t index)
{
    const index_t nx = b.grid[0], ny = b.grid[1], nz = b.grid[2],
                  bricks_along_z = b.counts[2].value;
    const index_t bx = b.block[0].value, by = b.block[1].value, bz = b.block[2].value;
    const index_t x_in_brick = split_index(&index, b.block[0]), brick_row = index;
    const index_t y = split_index(&index, b.counts[1]) * by;
    const index_t x = split_index(&index, b.counts[0]) * bx + x_in_brick;
    return (struct slab){
        .in_grid = ((index * nx + x) * ny + y) * nz,
        .in_bricks = (brick_row * bricks_along_z * bx + x_in_brick) * by * bz,
        .rows = x < nx ? min(by, ny - y) : 0,
    };
}
