/* What comes before a distance job: checking one set of rows (A), and putting it in a
 * handy form. */
#include "kernels/distance/metric.h"
#include "kernels/warp.h"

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
#if TEAM > 1
#define JOIN_TEAM(value, join)                                                                     \
    for (uint apart = 1; apart < TEAM; apart *= 2) {                                               \
        const REAL other = WARP_XOR(REAL, value, apart);                                           \
        value = join(value, other);                                                                \
    }
#else
#define JOIN_TEAM(value, join)
#endif

/* TEAM work-items to a row. Under cosine it sets scales[i] = 1 / |a[i]|, and refuses a zero row.
 * *refused ends as the lowest row refused, counted from `first`. */
kernel void inspect_rows(global const STORED(A) *restrict a, struct rows rows, ulong columns,
                         ulong first, ulong end, global REAL *scales, global uint *refused)
{
    const ulong wanted = first + get_global_id(0) / TEAM, i = min(wanted, end - 1);
    const uint member = get_global_id(0) % TEAM;
    a += i * rows.row_stride;
    bool bad = false;
    REAL largest = 0;
#pragma unroll GPU ? 8 : 1
    for (uint k = member; k < (uint)columns; k += TEAM) {
        const REAL size = fabs(load_a(a + k * rows.column_stride));
        largest = LARGER(largest, size);
        bad |= is_refused(a + k * rows.column_stride);
    }
    if (METRIC == COSINE) {
        JOIN_TEAM(largest, LARGER);
        const int limit = sizeof(REAL) == 4 ? 126 : 1022;
        const REAL unit = ldexp((REAL)1, -clamp(ilogb(largest), -limit, limit));
        REAL squares = 0;
#pragma unroll GPU ? 8 : 1
        for (uint k = member; k < (uint)columns; k += TEAM) {
            const REAL x = load_a(a + k * rows.column_stride) * unit;
            squares = fma(x, x, squares);
        }
        JOIN_TEAM(squares, JOIN);
        if (wanted == i && member == 0)
            scales[i] = unit / sqrt(squares);
        bad |= largest == 0;
    }
    if (bad)
        atomic_min(refused, (uint)(i - first));
}

/* *column = the first refused cell of the row, or `columns` if there is none. One work-item. */
kernel void inspect_cells(global const STORED(A) *restrict a, struct rows rows, ulong columns,
                          ulong i, global ulong *column)
{
    ulong k = 0;
    while (k < columns && !is_refused(a + i * rows.row_stride + k * rows.column_stride))
        k++;
    *column = k;
}

/* packed[i][k] = a[i][k], as a scaled REAL. One work-item per cell. */
kernel void pack_rows(global const STORED(A) *restrict a, struct rows rows, ulong columns,
                      global const REAL *scales, global REAL *restrict packed)
{
    const ulong cell = get_global_id(0), i = cell / columns, k = cell % columns;
    if (i < rows.count)
        packed[cell] = SCALED(load_a(a + i * rows.row_stride + k * rows.column_stride), scales[i]);
}
