/* gaps[item] = the largest |a - b| and the largest finite |b| over a work-item's share of two
 * arrays of tag IN. NaN equals NaN, and is infinitely far from anything else. A GPU's work-items
 * take the elements in turn, and a CPU's take a run each. */
#include "kernels/primitives/element.h"

#pragma options IN

DEFINE_LOAD(load, IN, VALUE(IN), 1, FETCH_ALIGNED)

kernel void find_gaps(global const STORED(IN) * a, global const STORED(IN) * b, ulong first,
                      ulong end, global float2 *gaps)
{
    const ulong item = get_global_id(0), items = get_global_size(0);
    const ulong each = (end - first + items - 1) / items;
    float2 largest = gaps[item];
    for (ulong n = 0; n < each; n++) {
        const ulong i = first + (GPU ? n * items + item : item * each + n);
        if (i >= end)
            break;
        const VALUE(IN) x = load(a + i), y = load(b + i);
#if KIND(IN) == FLOATING
        const float gap = x == y || (x != x && y != y) ? 0
                          : x != x || y != y           ? INFINITY
                                                       : fabs(x - y);
#else
        const float gap = abs_diff(x, y);
#endif
        largest = fmax(largest, (float2)(gap, isfinite((float)y) ? fabs((float)y) : 0));
    }
    gaps[item] = largest;
}
