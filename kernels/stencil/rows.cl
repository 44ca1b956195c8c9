/* For CPUs. A work-item takes `each` tiles, row by row. With WHOLE_BRICKS a tile is a brick, and
 * otherwise as much of the grid as keeps the planes before it in the core's cache. */
#include "kernels/stencil/stencil.h"

#pragma options WHOLE_BRICKS

#define AHEAD (WHOLE_BRICKS ? 2 * BLOCK_0 * BLOCK_1 * BLOCK_2 : 1024 / sizeof(STORED(IN)))

/* Asks for the cells that lead the pass, which the core's own prefetcher is slow to find. Between
 * bricks, those that trail it have left the cache as well. */
INLINE void look_ahead(const struct stencil *s, struct fields f, const place_t *at)
{
    f.interior = true; /* a hint may point anywhere */
    UNROLLED (c, INPUTS) {
        const int reach = USES(c, 0) || USES(c, 1) ? RADIUS : 0;
        UNROLLED (side, BRICKS && reach ? 2 : 1) {
            index_t offset;
            locate(s, f, at, USES(c, 0) ? 0 : 1, side ? -reach : reach, &offset);
            PREFETCH(f.in + c * s->in_step + offset + AHEAD);
        }
    }
}

INLINE void compute_clear(const struct stencil *s, struct fields f, const place_t *at,
                          health_t *health)
{
    f.interior = true;
    look_ahead(s, f, at);
    compute_at(s, f, at, health);
}

#include "kernels/stencil/rows_bricks.h"
#include "kernels/stencil/rows_planes.h"

kernel void stencil_rows(STENCIL_PARAMETERS)
{
    const ulong each = stencil.group_tiles;
    const ulong first = stencil.first + get_global_id(0) * each;
    health_t health = 0;
    for (ulong tile = first; tile < min(first + each, stencil.end); tile++) {
        place_t corner[3];
        const struct fields f = find_tile(&stencil, (struct fields){in, out}, tile, corner);
        if (WHOLE_BRICKS)
            take_brick(&stencil, f, corner, &health);
        else if (BRICKS)
            take_rows_of_bricks(&stencil, f, corner, &health);
        else
            take_planes(&stencil, f, corner, &health);
    }
    report_health(&stencil, health, not_finite);
}
