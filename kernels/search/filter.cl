/* Which rows a search may find, as a byte for each. IN is the tag of the caller's array. A
 * work-item takes EACH values from `first` to `end`, and *refused ends as the lowest place of one
 * that cannot be used, counted from `first`. */
#include "kernels/primitives/elementwise.h"
#include "kernels/search/search.h"

#pragma options IN

DEFINE_LOAD_64(load, IN)

kernel void read_mask(global const STORED(IN) *restrict values, ulong rows, ulong first, ulong end,
                      global uchar *restrict visible, global uint *refused)
{
    FOR_MINE (i) {
        const float64 value = load(values + i);
        visible[i] = f64_equal(value, F64(1));
        if (!visible[i] && !f64_equal(value, F64(0)))
            atomic_min(refused, (uint)(i - first));
    }
}

kernel void exclude_rows(global const STORED(IN) *restrict values, ulong rows, ulong first,
                         ulong end, global uchar *restrict visible, global uint *refused)
{
    FOR_MINE (i) {
        const float64 value = load(values + i);
        if (f64_at_most(F64(0), value) && f64_less(value, F64(rows)) &&
            f64_equal(f64_floor(value), value))
            visible[f64_to_long(value)] = 0;
        else
            atomic_min(refused, (uint)(i - first));
    }
}

/* Copies the biases of some packed rows, but so that only the first `rows` can score, and of those
 * only the visible. */
kernel void hide_rows(global const float *biases, ulong rows, global const uchar *restrict visible,
                      ulong first_visible, ulong first, ulong end, global float *shown)
{
    FOR_MINE (i) {
        shown[i] = i < rows && (!visible || visible[first_visible + i]) ? biases[i] : FAR;
    }
}
