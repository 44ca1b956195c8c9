/* Puts one set of rows (A) in the form that the screen reads.
 *
 * Tensor: halves, as kernels/primitives/halves.h lays them out. Quantised: as
 * kernels/search/bytes.h does. Otherwise: [tile of `tile_rows`][column][row]. Padding is 0. */
#include "kernels/primitives/find_centre.h"

#pragma options GROUP ROWS_EACH SUBGROUP

#define TENSOR (SCREEN == SCREEN_TENSOR)
#define QUANTISED (SCREEN == SCREEN_QUANTISED)

INLINE float sum_of(float8 x)
{
    return ((x.s0 + x.s1) + (x.s2 + x.s3)) + ((x.s4 + x.s5) + (x.s6 + x.s7));
}

#define MEETS_LOCALLY (SUBGROUP > 1 && !TENSOR)

/* Gives each work-item the sums, or the largest, of its subgroup's. The whole group must call it.
 */
INLINE float4 join_lanes(float4 own, bool adds, local float4 *shares)
{
#if TENSOR
    own.xy = (float2)(sum_of_quad(own.x), sum_of_quad(own.y));
#elif MEETS_LOCALLY
    shares[get_local_id(0)] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    own = 0;
    for (uint lane = 0; lane < SUBGROUP; lane++) {
        const float4 share = shares[get_local_id(0) / SUBGROUP * SUBGROUP + lane];
        own = adds ? own + share : fmax(own, share);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    return own;
}

/* A subgroup takes ROWS_EACH rows, from `first` to `end`. */
kernel GROUP_OF(GROUP) void find_extent(SET_PARAMETERS, ulong first, ulong end)
{
    first += get_global_id(0) / SUBGROUP * ROWS_EACH;
    eight sizes = 0;
    for (ulong i = first; i < min(first + ROWS_EACH, end); i++)
        for (uint k = get_global_id(0) % SUBGROUP * 8; k < columns; k += SUBGROUP * 8) {
            const eight size = fabs(LOAD_EIGHT(i, k) - CENTRE(k));
            sizes = size > sizes ? size : sizes;
        }
    REAL size = 0;
    UNROLLED (n, 8)
        size = fmax(size, LANE(REAL, sizes, n));
    const int limit = sizeof(REAL) == 4 ? 100 : 1000; /* keeps the scale itself in range */
    if (size > 0)
        raise_status(status + STATUS_EXTENT, clamp(ilogb(size), -limit, limit) + EXTENT_BIAS);
}

#if TENSOR
typedef uint4 packed_t;
#elif QUANTISED
#include "kernels/primitives/byte_dot.h"
#include "kernels/search/bytes.h"
typedef uint packed_t;
#elif SCREEN == SCREEN_PRODUCT || METRIC == COSINE
#define packed_t float
#else
#define packed_t REAL
#endif

#define LARGEST (TENSOR ? 65504 : 1e14f) /* so that no score overflows */

/* Of this work-item's share of a row. */
INLINE float largest_value(SET_PARAMETERS, ulong i, REAL scale)
{
    eight sizes = 0;
#pragma unroll 4
    for (uint k = get_global_id(0) % SUBGROUP * 8; k < columns; k += SUBGROUP * 8) {
        const eight size = fabs(LOAD_EIGHT(i, k) - CENTRE(k));
        sizes = size > sizes ? size : sizes;
    }
    REAL size = 0;
    UNROLLED (n, 8)
        size = fmax(size, LANE(REAL, sizes, n));
    return clamp((float)(size * scale), 0x1p-50f, LARGEST);
}

/* Packs `count` rows from `first` on, with padding past the set's end, from row `to` of `packed`
 * on; or with `chosen`, the rows that it has from `first` on. A query's size is its length and its
 * rounding error; a base row's is the bias of its scores. */
kernel GROUP_OF(GROUP) void pack_rows(SET_PARAMETERS, ulong first, ulong count, ulong to,
                                      uint padded_columns, uint tile_rows, uint is_base,
                                      global const uint *restrict chosen,
                                      global packed_t *restrict packed,
                                      global float *restrict sizes)
{
#if MEETS_LOCALLY
    local float4 shares[GROUP];
#else
    local float4 *const shares = 0; /* unoptimised, PoCL 5 aborts on an array that is not used */
#endif
    const uint lane = get_global_id(0) % SUBGROUP;
    tile_rows = is_base || QUANTISED ? tile_rows : 1;
    /* Subgroups past the end do the last row again, and so come to each barrier. */
    const ulong start = SUBGROUP > 1 ? min(get_global_id(0) / SUBGROUP, (size_t)count - 1)
                                     : get_global_id(0) * ROWS_EACH;
    const REAL scale = COMMON_SCALE;
    uint longest = 0, roughest = 0;
    eight poison = 0; /* NaN once any value is not finite */
    for (ulong n = start; n < min(start + ROWS_EACH, count); n++) {
        const ulong i = chosen ? chosen[first + n] : first + n, row = to + n;
        const bool present = i < rows.count;
        float8 squares = 0, errors = 0, sums = 0; /* of bytes, the last is exact */
#if QUANTISED
        const uint words = padded_columns / 4;
        const float most = is_base ? 127 : MOST_QUERY_BYTE;
        const float largest = present ? largest_value(SET_ARGUMENTS, i, scale) : most;
        const float step = join_lanes(largest, false, shares).x / most, inverse = 1 / step;
        global uint *tile = packed + (is_base ? row / tile_rows * TILE_WORDS(words, tile_rows)
                                              : row * QUERY_WORDS(words));
#endif
#pragma unroll 4
        for (uint k = lane * 8; k < padded_columns; k += SUBGROUP * 8) {
            eight x = present ? LOAD_EIGHT(i, k) : CENTRE(k);
            poison = fma(x, 0, poison);
#if SCREEN == SCREEN_DIRECT && METRIC == COSINE
            const float8 kept = convert_float8(x);
#elif SCREEN == SCREEN_DIRECT
            const eight kept = x;
#else
            x = (x - CENTRE(k)) * (is_base ? -scale : scale);
            const float8 exact = convert_float8(x);
#if QUANTISED
            const float8 units = exact * inverse, low = units > -most ? units : -most;
            const float8 whole = ((low < most ? low : most) + 0x1.8p23f) - 0x1.8p23f,
                         kept = whole * step;
            const uint2 two = as_uint2(convert_char8(convert_int8(whole)));
            sums += whole;
            UNROLLED (c, 2)
                tile[is_base ? place_in_tile(tile_rows, row & (tile_rows - 1), k / 4 + c)
                             : place_in_query(tile_rows, k / 4 + c)] =
                    LANE(uint, two, c) ^ (is_base ? 0x80808080 : 0);
#else
            float8 kept = clamp(exact, -LARGEST, LARGEST);
#endif
#if TENSOR
            store_halves(packed, padded_columns / 32, tile_rows == TILE_ROWS, row, k,
                         round_to_halves(&kept));
#endif
            const float8 error = exact - kept;
            squares = fma(exact, exact, squares);
            errors = fma(error, error, errors);
#endif
#if !TENSOR && !QUANTISED
            global packed_t *column =
                packed + (row & -(ulong)tile_rows) * padded_columns + k * tile_rows;
            if (tile_rows == 1)
                *(global WIDE(packed_t, 8) *)column = kept;
            else
                UNROLLED (c, 8)
                    column[c * tile_rows + (row & (tile_rows - 1))] = LANE(packed_t, kept, c);
#endif
        }
        const float4 totals =
            join_lanes((float4)(sum_of(squares), sum_of(errors), sum_of(sums), 0), true, shares);
        float square = totals.x, error = totals.y;
#if QUANTISED
        if (lane == 0)
            tile[is_base ? words * tile_rows + (row & (tile_rows - 1)) : words] = as_uint(step);
        if (lane == 0 && !is_base)
            tile[words + 1] = -128 * (int)totals.z;
#endif
        /* A row of zeros counts as a unit vector at right angles to every other row. A direct
         * score is not halved, as the bias is below. */
        if (METRIC == COSINE && present && f64_equal(scales[i], F64(0)))
            square += SCREEN == SCREEN_DIRECT ? 2 : (float)(scale * scale);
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
