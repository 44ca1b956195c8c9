/* For a grid in F order, whose axes are taken in reverse: the input runs along axis 2, and the
 * output along axis 0. A group works out a tile along the one, and writes it along the other.
 * No tile is larger than the grid, and those at its far ends step back and do some cells again.
 * On a CPU a group takes several tiles in turn along axis 0, as deep as `axes[0].tile` in all. */
#include "kernels/primitives/transpose.h"
#include "kernels/stencil/stencil.h"

#pragma options GROUP TILE_0 TILE_1 TILE_2

#define VECTORS (TILE_2 / VECTOR)
#define PITCH (TILE_1 * TILE_2 + (GPU ? 1 : VECTOR)) /* keeps a column out of one bank or set */
#define FOR_SHARE(i, count) for (uint i = get_local_id(0); i < (count); i += GROUP)

#if GPU
#define SPACE local

INLINE void fill_tile(const struct stencil *s, struct fields f, const place_t *corner,
                      SPACE REAL (*tile)[TILE_0][PITCH])
{
#pragma unroll 2
    FOR_SHARE (i, TILE_0 * TILE_1 * VECTORS) {
        const uint plane = i / (TILE_1 * VECTORS), cell = i % (TILE_1 * VECTORS) * VECTOR;
        const place_t at[] = {corner[0] + plane, corner[1] + cell / TILE_2,
                              corner[2] + cell % TILE_2};
        vector totals[OUTPUTS] = {0};
        add_all_terms(s, f, at, totals);
        UNROLLED (o, OUTPUTS)
            WIDE(vstore, VECTOR)(totals[o], 0, tile[o][plane] + cell);
    }
}
#else
#define SPACE private
#include "kernels/stencil/turned_copies.h"
#endif

#if !GPU && VECTOR >= 8 && TILE_0 >= VECTOR
INLINE void write_tile(const struct stencil *s, global REAL *out, REAL (*tile)[PITCH],
                       health_t *health)
{
    for (uint x = 0; x < TILE_2; x += VECTOR)
        for (uint y = 0; y < TILE_1; y++) {
            vector turned[VECTOR][TILE_0 / VECTOR];
            for (uint n = 0; n < TILE_0 / VECTOR; n++) {
                vector square[VECTOR];
                UNROLLED (i, VECTOR)
                    square[i] = *(vector *)(tile[n * VECTOR + i] + y * TILE_2 + x);
                TRANSPOSE(REAL, VECTOR, square);
                UNROLLED (i, VECTOR)
                    turned[i][n] = square[i];
            }
            for (uint i = 0; i < VECTOR; i++)
                UNROLLED (n, TILE_0 / VECTOR)
                    put_vector(turned[i][n], out + y * s->axes[1].out_stride +
                                                 (x + i) * s->axes[2].out_stride + n * VECTOR);
        }
}
#else
INLINE void write_tile(const struct stencil *s, global REAL *out, SPACE REAL (*tile)[PITCH],
                       health_t *health)
{
#pragma unroll 4
    FOR_SHARE (i, TILE_0 * TILE_1 * TILE_2) {
        const uint plane = i % TILE_0, y = i / TILE_0 % TILE_1, x = i / TILE_0 / TILE_1;
        out[plane + y * (index_t)s->axes[1].out_stride + x * (index_t)s->axes[2].out_stride] =
            tile[plane][y * TILE_2 + x];
#if GPU /* where fill_tile has no registers to spare */
        *health |= !(fabs(tile[plane][y * TILE_2 + x]) < INFINITY);
#endif
    }
}
#endif

kernel GROUP_OF(GROUP) void stencil_turned(STENCIL_PARAMETERS)
{
    SPACE REAL tile[OUTPUTS][TILE_0][PITCH] __attribute__((aligned(64)));
    const struct stencil *s = &stencil;
    place_t corner[3];
    struct fields f = find_tile(s, (struct fields){in, out}, s->first + get_group_id(0), corner);
    health_t health = 0;
#if GPU
    bool clear = true;
    UNROLLED (a, 3) {
        corner[a] = min(corner[a], SIZE(a) - BY_AXIS(TILE, a));
        clear &= is_clear(s, a, corner[a], corner[a] + BY_AXIS(TILE, a));
        f.out += corner[a] * s->axes[a].out_stride;
    }
    if (clear)
        fill_tile(s, (struct fields){f.in, f.out, true}, corner, tile);
    else
        fill_tile(s, f, corner, tile);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int o = 0; o < OUTPUTS; o++)
        write_tile(s, f.out + o * s->out_step, tile[o], &health);
#else
    struct copies copies;
    const place_t end = min(corner[0] + (place_t)s->axes[0].tile, SIZE(0));
    UNROLLED (a, 3)
        corner[a] = min(corner[a], SIZE(a) - BY_AXIS(TILE, a));
    f.out += corner[1] * s->axes[1].out_stride + corner[2] * s->axes[2].out_stride;
    for (place_t x = corner[0]; x < end; x += TILE_0) {
        if (x > end - TILE_0) /* the rings start again */
            x = corner[0] = end - TILE_0;
        for (uint i = 0; i < TILE_0 * TILE_1; i++) {
            const uint done[] = {x - corner[0] + i / TILE_1, i % TILE_1};
            const place_t at[] = {corner[0] + done[0], corner[1] + done[1], corner[2]};
            fill_row(s, f, at, done, &copies, tile, &health);
        }
        for (int o = 0; o < OUTPUTS; o++)
            write_tile(s, f.out + x * s->axes[0].out_stride + o * s->out_step, tile[o], &health);
    }
#endif
    report_health(&stencil, health, not_finite);
}
