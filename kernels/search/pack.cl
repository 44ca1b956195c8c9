/* Puts one set of rows (A) in the form that the screen reads.
 *
 * Tensor: halves, as kernels/primitives/halves.h lays them out. Otherwise: [tile of
 * `tile_rows`][column][row]. Padding is 0. */
#include "kernels/primitives/find_centre.h"

#pragma options GROUP ROWS_EACH

#define TENSOR (SCREEN == SCREEN_TENSOR)
#define SUBGROUP (TENSOR ? 4 : 1)

INLINE float sum_of(float8 x)
{
    return ((x.s0 + x.s1) + (x.s2 + x.s3)) + ((x.s4 + x.s5) + (x.s6 + x.s7));
}

/* A subgroup takes ROWS_EACH rows, from `first` to `end`. */
kernel GROUP_OF(GROUP) void find_extent(SET_PARAMETERS, ulong first, ulong end)
{
    first += get_global_id(0) / SUBGROUP * ROWS_EACH;
    eight sizes = 0;
    for (ulong i = first; i < min(first + ROWS_EACH, end); i++)
        for (uint k = get_global_id(0) % SUBGROUP * 8; k < columns; k += SUBGROUP * 8)
            sizes = fmax(sizes, fabs(LOAD_EIGHT(i, k) - CENTRE(k)));
    REAL size = 0;
    UNROLLED (n, 8)
        size = fmax(size, LANE(REAL, sizes, n));
    const int limit = sizeof(REAL) == 4 ? 100 : 1000; /* keeps the scale itself in range */
    if (size > 0)
        raise_status(status + STATUS_EXTENT, clamp(ilogb(size), -limit, limit) + EXTENT_BIAS);
}

#if TENSOR
typedef uint4 packed_t;
#elif SCREEN == SCREEN_PRODUCT
typedef float packed_t;
#else
typedef REAL packed_t;
#endif

/* Packs `count` rows from `first` on, with padding past the set's end, from row `to` of `packed`
 * on. A query's size is its length and its rounding error; a base row's is the bias of
 * its scores. */
kernel GROUP_OF(GROUP) void pack_rows(SET_PARAMETERS, ulong first, ulong count, ulong to,
                                      uint padded_columns, uint tile_rows, uint is_base,
                                      global packed_t *restrict packed,
                                      global float *restrict sizes)
{
    const uint lane = get_global_id(0) % SUBGROUP;
    const ulong start = get_global_id(0) / SUBGROUP * ROWS_EACH;
    const REAL scale = COMMON_SCALE;
    uint longest = 0, roughest = 0;
    eight poison = 0; /* NaN once any value is not finite */
    for (ulong n = start; n < min(start + ROWS_EACH, count); n++) {
        const ulong i = first + n, row = to + n;
        const bool present = i < rows.count;
        float8 squares = 0, errors = 0;
#pragma unroll 4
        for (uint k = lane * 8; k < padded_columns; k += SUBGROUP * 8) {
            eight x = present ? LOAD_EIGHT(i, k) : CENTRE(k);
            poison = fma(x, 0, poison);
#if SCREEN == SCREEN_DIRECT
            const eight kept = x;
#else
            x = (x - CENTRE(k)) * (is_base ? -scale : scale);
            const float bound = TENSOR ? 65504 : 1e14f;
            float8 kept = clamp(convert_float8(x), -bound, bound);
#if TENSOR
            store_halves(packed, padded_columns / 32, tile_rows == TILE_ROWS, row, k,
                         round_to_halves(&kept));
#endif
            const float8 exact = convert_float8(x), error = exact - kept;
            squares = fma(exact, exact, squares);
            errors = fma(error, error, errors);
#endif
#if !TENSOR
            global packed_t *column =
                packed + (row & -(ulong)tile_rows) * padded_columns + k * tile_rows;
            if (tile_rows == 1)
                vstore8(kept, 0, column);
            else
                UNROLLED (c, 8)
                    column[c * tile_rows + (row & (tile_rows - 1))] = LANE(packed_t, kept, c);
#endif
        }
        float square = sum_of(squares), error = sum_of(errors);
#if TENSOR
        square = sum_of_quad(square);
        error = sum_of_quad(error);
#endif
        if (lane == 0 && is_base)
            sizes[row] = !present ? FAR : METRIC == DOT ? 0 : square / 2;
        else if (lane == 0)
            vstore2(sqrt((float2)(square, error)), row, sizes);
        longest = max(longest, as_uint(sqrt(square)));
        roughest = max(roughest, as_uint(sqrt(error)));
    }
    if (any(poison != 0))
        raise_status(status + STATUS_NOT_FINITE, 1);
    if (is_base && lane == 0) {
        raise_status(status + STATUS_LENGTH, longest);
        raise_status(status + STATUS_RESIDUE, roughest);
    }
}
