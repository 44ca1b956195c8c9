/* What comes before a distance job: checking one set of rows (A), and putting it in a
 * handy form. */
#include "kernels/primitives/metric.h"
#include "kernels/primitives/warp.h"

#pragma options ACROSS FINITE_ONLY SLICE SUBGROUP

#define EXACT_LIMIT (1L << 53)

/* With FINITE_ONLY, NaN and infinity are refused. So is any integer that float64 might round. */
INLINE bool is_refused(global const STORED(A) * cell)
{
#if KIND(A) == FLOATING
    return FINITE_ONLY && !isfinite(load_a(cell));
#else
    return sizeof *cell == 8 && abs(*cell) > EXACT_LIMIT;
#endif
}

#define LARGER(a, b) ((b) > (a) || (b) != (b) ? (b) : (a))
#if SUBGROUP > 1
#define JOIN_SUBGROUP(value, join)                                                                 \
    for (uint apart = 1; apart < SUBGROUP; apart *= 2) {                                           \
        const REAL other = WARP_XOR(REAL, value, apart);                                           \
        value = join(value, other);                                                                \
    }
#else
#define JOIN_SUBGROUP(value, join)
#endif

/* A power of two that takes the value to about 1. A CPU's driver would call a library for ilogb. */
INLINE REAL unit_for(REAL largest)
{
    const int limit = sizeof(REAL) == 4 ? 126 : 1022, shift = sizeof(REAL) == 4 ? 23 : 52;
    const int biased = LANE(MASK(COMPUTE), largest, 0) >> shift & (2 * limit + 3);
    const MASK(COMPUTE) bits = (MASK(COMPUTE))(2 * limit + 2 - clamp(biased, 1, 2 * limit + 1))
                               << shift;
    return LANE(REAL, bits, 0);
}

/* Of some of a row's values. */
struct length {
    REAL largest, squares; /* the second is of the values times unit_for(largest) */
};

typedef WIDE(REAL, 8) eight;
DEFINE_LOAD(load_eight, A, REAL, 8, FETCH_UNALIGNED)

/* On a CPU, most of a row-major slice is taken in vectors. Returns how many of `count` values. */
#define IN_VECTORS(count)                                                                          \
    (!GPU && KIND(A) == FLOATING && rows.column_stride == 1 ? (count) / 8 * 8 : 0)

/* SUBGROUP work-items to each of a row's slices of SLICE columns, from number `first` to `end` of
 * them all. *refused ends as the lowest that is refused, counted from `first`. Under cosine it sets
 * scales[i] = 1 / |a[i]|, or 0 for a row of zeros; or if rows have several slices, their `lengths`.
 */
kernel void inspect_rows(global const STORED(A) *restrict a, struct rows rows, uint columns,
                         ulong first, ulong end, global REAL *scales, global struct length *lengths,
                         global uint *refused)
{
    const ulong wanted = first + get_global_id(0) / SUBGROUP, item = min(wanted, end - 1);
    const uint slices = (columns + SLICE - 1) / SLICE, lane = get_global_id(0) % SUBGROUP;
    const ulong i = slices > 1 ? item / slices : item;
    const uint start = (item - i * slices) * SLICE, stop = min(start + SLICE, columns);
    a += i * rows.row_stride;
    bool bad = false;
    REAL largest = 0;
    const uint rest = start + IN_VECTORS(stop - start);
    eight sizes = 0, poison = 0;
    for (uint k = start; k < rest; k += 8) {
        const eight size = fabs(load_eight(a + k));
        sizes = size > sizes ? size : sizes;
        poison += size * 0;
    }
    if (rest > start) {
        UNROLLED (n, 8)
            largest = LARGER(largest, LANE(REAL, sizes, n));
        bad = FINITE_ONLY && any(poison != 0);
        largest = any(poison != 0) ? NAN : largest;
    }
#pragma unroll GPU ? 8 : 1
    for (uint k = rest + lane; k < stop; k += SUBGROUP) {
        const REAL size = fabs(load_a(a + k * rows.column_stride));
        largest = LARGER(largest, size);
        bad |= is_refused(a + k * rows.column_stride);
    }
    if (METRIC == COSINE) {
        JOIN_SUBGROUP(largest, LARGER);
        const REAL unit = unit_for(largest);
        REAL squares = 0;
        eight in_lanes = 0;
        for (uint k = start; k < rest; k += 8) {
            const eight x = load_eight(a + k) * unit;
            in_lanes = fma(x, x, in_lanes);
        }
        UNROLLED (n, GPU ? 0 : 8)
            squares += LANE(REAL, in_lanes, n);
#pragma unroll GPU ? 8 : 1
        for (uint k = rest + lane; k < stop; k += SUBGROUP) {
            const REAL x = load_a(a + k * rows.column_stride) * unit;
            squares = fma(x, x, squares);
        }
        JOIN_SUBGROUP(squares, JOIN);
        if (wanted == item && lane == 0 && slices > 1)
            lengths[item] = (struct length){largest, squares};
        else if (wanted == item && lane == 0)
            scales[i] = largest == 0 ? 0 : unit / sqrt(squares);
    }
    if (bad)
        atomic_min(refused, (uint)(item - first));
}

#if !GPU
/* The same for rows of one slice that are in F order, or too short for vectors. A work-item takes
 * ACROSS of them a column at a time, so that the compiler's vectors run across rows. */
kernel GROUP_OF(1) void inspect_across(global const STORED(A) *restrict a, struct rows rows,
                                       uint columns, ulong first, ulong end, global REAL *scales,
                                       global struct length *lengths, global uint *refused)
{
    const ulong start = first + get_group_id(0) * ACROSS;
    const int count = min((ulong)ACROSS, end - start);
    a += start * rows.row_stride;
    REAL largest[ACROSS] = {0}, units[ACROSS], squares[ACROSS] = {0};
    int bad[ACROSS] = {0};
    for (uint k = 0; k < columns; k++)
        for (int i = 0; i < count; i++) {
            global const STORED(A) *cell = a + k * rows.column_stride + i * rows.row_stride;
            const REAL size = fabs(load_a(cell));
            largest[i] = LARGER(largest[i], size);
            bad[i] |= is_refused(cell);
        }
    for (int i = 0; i < count; i++)
        if (bad[i])
            atomic_min(refused, (uint)(start + i - first));
    if (METRIC != COSINE)
        return;
    for (int i = 0; i < count; i++)
        units[i] = unit_for(largest[i]);
    for (uint k = 0; k < columns; k++)
        for (int i = 0; i < count; i++) {
            const REAL x = load_a(a + k * rows.column_stride + i * rows.row_stride) * units[i];
            squares[i] = fma(x, x, squares[i]);
        }
    for (int i = 0; i < count; i++)
        scales[start + i] = largest[i] == 0 ? 0 : units[i] / sqrt(squares[i]);
}
#endif

#if METRIC == COSINE
/* The rest of inspect_rows, for rows of several slices. A work-item takes a row. */
kernel void join_lengths(global const struct length *lengths, uint slices, ulong first, ulong end,
                         global REAL *scales)
{
    const ulong i = first + get_global_id(0);
    if (i >= end)
        return;
    lengths += i * slices;
    REAL largest = 0, squares = 0;
    for (uint n = 0; n < slices; n++)
        largest = LARGER(largest, lengths[n].largest);
    const REAL unit = unit_for(largest);
    for (uint n = 0; n < slices; n++) {
        const REAL ratio = unit / unit_for(lengths[n].largest);
        squares = fma(lengths[n].squares * ratio, ratio, squares);
    }
    scales[i] = largest == 0 ? 0 : unit / sqrt(squares);
}
#endif

/* *column = the first refused cell of the row from `k` on, or `end` if there is none. One
 * work-item. */
kernel void inspect_cells(global const STORED(A) *restrict a, struct rows rows, ulong i, ulong k,
                          ulong end, global ulong *column)
{
    while (k < end && !is_refused(a + i * rows.row_stride + k * rows.column_stride))
        k++;
    *column = k;
}

/* packed[i][k] = a[i][k], as a scaled REAL. One work-item per cell. */
kernel void convert_rows(global const STORED(A) *restrict a, struct rows rows, ulong columns,
                         global const REAL *scales, ulong first, ulong end,
                         global REAL *restrict packed)
{
    const ulong cell = first + get_global_id(0), i = cell / columns, k = cell % columns;
    if (cell < end)
        packed[cell] = SCALED(load_a(a + i * rows.row_stride + k * rows.column_stride), scales[i]);
}
