/* Which rows a search may find, as a byte for each. IN is the tag of the caller's array. A
 * work-item takes EACH values from `first` to `end`, and *refused ends as the lowest place of one
 * that cannot be used, counted from `first`. */
#include "kernels/search/search.h"

#pragma options EACH IN

DEFINE_LOAD(load, IN, VALUE(IN), 1, FETCH_ALIGNED)

#define FOR_EACH(i)                                                                                \
    const ulong start = first + get_global_id(0) * EACH;                                           \
    for (ulong i = start; i < min(start + EACH, end); i++)

kernel void read_mask(global const STORED(IN) *restrict values, ulong rows, ulong first, ulong end,
                      global uchar *restrict visible, global uint *refused)
{
    FOR_EACH(i)
    {
        const VALUE(IN) value = load(values + i);
        visible[i] = value != 0;
        if (value != 0 && value != 1)
            atomic_min(refused, (uint)(i - first));
    }
}

kernel void exclude_rows(global const STORED(IN) *restrict values, ulong rows, ulong first,
                         ulong end, global uchar *restrict visible, global uint *refused)
{
    FOR_EACH(i)
    {
        const VALUE(IN) value = load(values + i);
        const ulong row = convert_ulong_sat(value);
        if (row < rows && (VALUE(IN))row == value)
            visible[row] = 0;
        else
            atomic_min(refused, (uint)(i - first));
    }
}

/* Copies the biases of some packed rows, but so that only the first `rows` can score, and of those
 * only the visible. */
kernel void hide_rows(global const float *biases, ulong rows, global const uchar *restrict visible,
                      ulong first_visible, ulong first, ulong end, global float *shown)
{
    FOR_EACH(i)
    {
        shown[i] = i < rows && (!visible || visible[first_visible + i]) ? biases[i] : FAR;
    }
}
