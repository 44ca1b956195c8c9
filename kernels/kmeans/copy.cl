/* Copying rows of the points (A), and the best of several starts. A work-item takes EACH values. */
#include "kernels/primitives/elementwise.h"
#include "kernels/primitives/metric.h"

/* to[n] = the row chosen[n]; or with no such list, `period` rows from `first_row` on, over and
 * over. */
kernel void copy_rows(global const STORED(A) *restrict a, struct rows rows, ulong columns,
                      global const uint *restrict chosen, ulong first_row, ulong period,
                      ulong first, ulong end, global REAL *restrict to)
{
    ulong cell = first + get_global_id(0) * EACH, n = cell / columns, column = cell - n * columns;
    for (const ulong stop = min(cell + EACH, end); cell < stop; n++, column = 0) {
        const ulong row = chosen ? chosen[n] : first_row + (uint)n % (uint)period;
        global const STORED(A) *from = a + row * rows.row_stride + column * rows.column_stride;
        const uint count = min(columns - column, stop - cell);
        for (uint i = 0; i < count; i++)
            to[cell + i] = load_a(from + i * rows.column_stride);
        cell += count;
    }
}

/* Problem p takes its outputs from sources[p], unless that is negative. It has `span` items, which
 * is as many as its largest output has values. */
kernel void keep_best(global const long *restrict sources, ulong span, ulong n, ulong k,
                      ulong columns, global const long *restrict labels,
                      global const long *restrict counts, global const REAL *restrict centroids,
                      ulong first, ulong end, global long *restrict best_labels,
                      global long *restrict best_counts, global REAL *restrict best_centroids)
{
    ulong item = first + get_global_id(0) * EACH, p = item / span, i = item - p * span;
    for (const ulong stop = min(item + EACH, end); item < stop; item++) {
        const long source = sources[p];
        if (source >= 0 && i < n)
            best_labels[p * n + i] = labels[source * n + i] - source * k;
        if (source >= 0 && i < k)
            best_counts[p * k + i] = counts[source * k + i];
        if (source >= 0 && i < k * columns)
            best_centroids[p * k * columns + i] = centroids[source * k * columns + i];
        if (++i == span)
            i = 0, p++;
    }
}

/* Takes one problem's labels into those of all. */
kernel void offset_labels(global const long *restrict found, ulong first_row, ulong first_label,
                          ulong first, ulong end, global long *restrict labels)
{
    FOR_MINE (i)
        labels[first_row + i] = first_label + found[i];
}
