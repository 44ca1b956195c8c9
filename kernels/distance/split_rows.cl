/* Puts one set of rows (A) in the form that split.cl multiplies. Each row is centred, scaled to a
 * length of LENGTH and split into whole numbers and fractions, both of which are kept as halves.
 *
 * A point is [wholes, fractions], and a centroid [fractions, the row rounded, wholes]. The main
 * loop goes through the first a second time, so the products of wholes are added last. */
#define SCREEN SCREEN_TENSOR
#include "kernels/primitives/find_centre.h"

#pragma options GROUP UNIT_LENGTH

#define LENGTH 2000 /* a half holds every whole number up to 2048 */

/* Packs `count` rows from `first` on, with padding past the set's end. sizes[n] = the centred row's
 * square, and what its scaled values must be multiplied by. That is NaN for a row that is not
 * finite or is near the ends of float32's range, which leaves its cells to be worked
 * out directly. */
kernel GROUP_OF(GROUP) void split_rows(SET_PARAMETERS, ulong first, ulong count, uint slices,
                                       uint is_base, global uint4 *restrict packed,
                                       global float2 *restrict sizes)
{
    const ulong n = get_global_id(0) / 4, i = min(first + n, rows.count - 1);
    const uint start = get_local_id(0) % 4 * 8, part = 32 * slices;
    if (n >= count)
        return;
    double square = 0;
#pragma unroll 4
    for (uint k = start; k < part; k += 32) {
        const double8 x = convert_double8(LOAD_EIGHT(i, k) - CENTRE(k));
        square += dot(x.lo, x.lo) + dot(x.hi, x.hi);
    }
    square += warp_xor_double(square, 1);
    square += warp_xor_double(square, 2);
    const bool is_tame = square > 0x1p-100 && square < 0x1p100;
    const float scale = is_tame ? LENGTH * rsqrt(square) : 0;
    const float unit = is_tame ? (UNIT_LENGTH ? rsqrt(square) : 1) / scale : square == 0 ? 0 : NAN;
    if (start == 0)
        sizes[n] = (float2)(square, unit);

#pragma unroll 4
    for (uint k = start; k < part; k += 32) {
        const float8 x = LOAD_EIGHT(i, k) - CENTRE(k);
        float8 rounded = x * scale, wholes = rint(rounded), fractions = fma(x, scale, -wholes);
        const uint parts = is_base ? 3 : 2;
        store_halves(packed, parts * slices, is_base, n, k + (is_base ? 2 * part : 0),
                     round_to_halves(&wholes));
        store_halves(packed, parts * slices, is_base, n, k + (is_base ? 0 : part),
                     round_to_halves(&fractions));
        if (is_base)
            store_halves(packed, parts * slices, true, n, k + part, round_to_halves(&rounded));
    }
}
