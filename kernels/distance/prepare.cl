/* What comes before a distance job: checking one set of rows (A), and putting it in a handy form.
 */
#include "kernels/distance/metric.h"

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

/* One work-item per row. Under cosine it sets scales[i] = 1 / |a[i]|, and refuses a zero row.
 * *refused ends as the lowest row refused, counted from `first`. */
kernel void inspect_rows(global const STORED(A) *restrict a, struct rows rows, ulong columns,
                         ulong first, ulong end, global REAL *scales, global uint *refused)
{
    const ulong i = first + get_global_id(0);
    if (i >= end)
        return;
    a += i * rows.row_stride;
    bool bad = false;
    REAL largest = 0;
    for (ulong k = 0; k < columns; k++) {
        const REAL size = fabs(load_a(a + k * rows.column_stride));
        largest = size > largest || size != size ? size : largest;
        bad |= is_refused(a + k * rows.column_stride);
    }
    if (METRIC == COSINE) {
        REAL squares = 0;
        for (ulong k = 0; k < columns; k++) {
            const REAL x = load_a(a + k * rows.column_stride) / largest;
            squares = fma(x, x, squares);
        }
        scales[i] = 1 / largest / sqrt(squares);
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
