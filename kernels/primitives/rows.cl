/* What comes before a distance job: checking one set of rows (A), and putting it in a
 * handy form. */
#include "kernels/primitives/metric.h"
#include "kernels/primitives/warp.h"

#pragma options FINITE_ONLY SLICE SUBGROUP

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

/* A power of two that takes the value to about 1. */
INLINE REAL unit_for(REAL largest)
{
    const int limit = sizeof(REAL) == 4 ? 126 : 1022;
    return ldexp((REAL)1, -clamp(ilogb(largest), -limit, limit));
}

/* Of some of a row's values. */
struct length {
    REAL largest, squares; /* the second is of the values times unit_for(largest) */
};

/* SUBGROUP work-items to each of a row's slices of SLICE columns, from number `first` to `end` of
 * them all. *refused ends as the lowest that is refused, counted from `first`. Under cosine it sets
 * scales[i] = 1 / |a[i]|, and refuses a zero row; or if rows have several slices, their `lengths`.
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
#pragma unroll GPU ? 8 : 1
    for (uint k = start + lane; k < stop; k += SUBGROUP) {
        const REAL size = fabs(load_a(a + k * rows.column_stride));
        largest = LARGER(largest, size);
        bad |= is_refused(a + k * rows.column_stride);
    }
    if (METRIC == COSINE) {
        JOIN_SUBGROUP(largest, LARGER);
        const REAL unit = unit_for(largest);
        REAL squares = 0;
#pragma unroll GPU ? 8 : 1
        for (uint k = start + lane; k < stop; k += SUBGROUP) {
            const REAL x = load_a(a + k * rows.column_stride) * unit;
            squares = fma(x, x, squares);
        }
        JOIN_SUBGROUP(squares, JOIN);
        if (wanted == item && lane == 0 && slices > 1)
            lengths[item] = (struct length){largest, squares};
        else if (wanted == item && lane == 0)
            scales[i] = unit / sqrt(squares);
        bad |= largest == 0 && slices == 1;
    }
    if (bad)
        atomic_min(refused, (uint)(item - first));
}

#if METRIC == COSINE
/* The rest of that, for rows of several slices. A work-item takes a row. */
kernel void join_lengths(global const struct length *lengths, uint slices, ulong first, ulong end,
                         global REAL *scales, global uint *refused)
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
    scales[i] = unit / sqrt(squares);
    if (largest == 0)
        atomic_min(refused, (uint)(i - first));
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
