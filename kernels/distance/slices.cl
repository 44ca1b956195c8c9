/* For rows that are too long for one launch. Their table is joined from those of slices of the
 * columns. */
#include "kernels/primitives/metric.h"

#pragma options COLUMN_MAJOR EACH

/* slice = `width` columns of A from `left` on, as scaled REALs in the same order of memory. Columns
 * past the last are 0, which adds to no metric. A work-item takes EACH values. */
kernel void copy_slice(global const STORED(A) *restrict a, global const REAL *restrict scales,
                       struct rows rows, ulong columns, ulong left, ulong width, ulong first,
                       ulong end, global REAL *restrict slice)
{
    const ulong length = COLUMN_MAJOR ? rows.count : width;
    first += get_global_id(0) * EACH;
    end = min(end, first + EACH);
    for (ulong line = first / length; first < end; first = ++line * length) {
        const ulong start = line * length, stop = min(end - start, length);
        const ulong filled = !COLUMN_MAJOR           ? min(stop, sub_sat(columns, left))
                             : left + line < columns ? stop
                                                     : 0;
        const ulong from = COLUMN_MAJOR ? (left + line) * length : line * columns + left;
        for (ulong n = first - start; n < filled; n++)
            slice[start + n] = SCALED(load_a(a + from + n), scales[COLUMN_MAJOR ? n : line]);
        for (ulong n = max(first - start, filled); n < stop; n++)
            slice[start + n] = 0;
    }
}

/* Adds a slice's unfinished table to those before it. One work-item per cell. */
kernel void join_slice(global const REAL *restrict part, global REAL *restrict out, ulong first,
                       ulong end, uint is_first, uint is_last)
{
    const ulong cell = first + get_global_id(0);
    if (cell >= end)
        return;
    const REAL total = is_first ? part[cell] : JOIN(out[cell], part[cell]);
    out[cell] = is_last ? finish(total) : total;
}
