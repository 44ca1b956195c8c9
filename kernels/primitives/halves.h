/* Making the operands of the main loop. Four lanes share a row, and each takes eight columns in 32.
 */
#include "kernels/primitives/warp.h"
#include "kernels/primitives/wgmma.h"

/* Returns eight halves, and leaves their values in *x. */
INLINE uint4 round_to_halves(float8 *x)
{
    uint4 halves;
    UNROLLED (pair, 4)
        asm("{ .reg .f16 lo, hi; cvt.rn.f16x2.f32 %0, %2, %1; mov.b32 {lo, hi}, %0;"
            "  cvt.f32.f16 %1, lo; cvt.f32.f16 %2, hi; }"
            : "=&r"(LANE(uint, halves, pair)), "+f"(LANE(float, *x, 2 * pair)),
              "+f"(LANE(float, *x, 2 * pair + 1)));
    return halves;
}

/* Over the four lanes that share a row. */
INLINE float sum_of_quad(float x)
{
    x += warp_xor_float(x, 1);
    return x + warp_xor_float(x, 2);
}

/* Columns k to k + 7 of a row. A base for warpgroups is in tiles, and all else as PACKED
 * reads it. */
INLINE void store_halves(global uint4 *packed, uint slices, bool in_tiles, ulong row, uint k,
                         uint4 halves)
{
    if (!in_tiles) {
        packed[(row / 8 * slices + k / 32) * WARP + row % 8 * 4 + k / 8 % 4] = halves;
        return;
    }
    packed += (row / TILE_ROWS * slices + k / 32) * SLICE_VECTORS;
    UNROLLED (word, 4)
        ((global uint *)packed)[PLACE_IN_SLICE(row, k / 8 % 4, word)] = LANE(uint, halves, word);
}
