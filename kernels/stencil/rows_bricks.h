/* For rows.cl: a tile of a grid in bricks. */

#define ROWS_UNROLLED (WHOLE_BRICKS && BLOCK_1 * BLOCK_2 <= 8 * VECTOR ? BLOCK_1 : 1)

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

INLINE void take_rows_of_bricks(const struct stencil *s, struct fields f, const place_t *corner,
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
                compute_at(s, f, at, health);
            }
        }
}
