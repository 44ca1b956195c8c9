/* For CPUs. A work-item takes `each` tiles, row by row. With WHOLE_BRICKS a tile is a brick, and
 * otherwise as much of the grid as keeps the planes before it in the core's cache. */
#include "kernels/stencil/stencil.h"

#pragma options WHOLE_BRICKS

#define ROWS_UNROLLED (WHOLE_BRICKS && BLOCK_1 * BLOCK_2 <= 8 * VECTOR ? BLOCK_1 : 1)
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

INLINE void take_brick(const struct stencil *s, struct fields f, const place_t *corner,
                       health_t *health)
{
    bool clear = true;
    index_t start[3]; /* visibly a multiple of the block, which makes most offsets constants */
    UNROLLED (a, 3) {
        start[a] = (index_t)corner[a] / BLOCK(a) * BLOCK(a);
        clear &= is_clear(s, a, corner[a], corner[a] + BLOCK(a));
    }
    for (int x = 0; x < BLOCK_0 && clear; x++)
#pragma unroll ROWS_UNROLLED
        for (int y = 0; y < BLOCK_1; y++)
            for (int z = 0; z < BLOCK_2; z += VECTOR) {
                const place_t at[] = {start[0] + x, start[1] + y, start[2] + z};
                compute_clear(s, f, at, health);
            }
    for (int x = 0; x < BLOCK_0 && !clear; x++)
        for (int y = 0; y < BLOCK_1; y++)
            for (int z = 0; z < BLOCK_2; z += VECTOR) {
                const place_t at[] = {start[0] + x, start[1] + y, start[2] + z};
                look_ahead(s, f, at);
                compute_at(s, f, at, health);
            }
}

INLINE void take_rows(const struct stencil *s, struct fields f, const place_t *corner,
                      health_t *health)
{
    place_t end[3];
    UNROLLED (a, 3)
        end[a] = min(corner[a] + (place_t)s->axes[a].tile, PADDED(a));
    for (place_t x = corner[0]; x < end[0]; x++)
        for (place_t y = corner[1]; y < end[1]; y++) {
            const bool clear = is_clear(s, 0, x, x + 1) && is_clear(s, 1, y, y + 1);
            for (place_t at[] = {x, y, corner[2]}; at[2] < end[2]; at[2] += VECTOR) {
                for (; clear && at[2] + VECTOR < end[2] && is_clear(s, 2, at[2], at[2] + VECTOR);
                     at[2] += VECTOR)
                    compute_clear(s, f, at, health);
                at[2] = min(at[2], end[2] - VECTOR); /* the last steps back, and does some again */
                compute_at(s, f, at, health);
            }
        }
}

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
        else
            take_rows(&stencil, f, corner, &health);
    }
    report_health(&stencil, health, not_finite);
}
