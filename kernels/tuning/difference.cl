/* gaps[item] = the largest |a - b| and the largest finite |b| over a work-item's share of two
 * arrays of tag IN. NaN equals NaN, and is infinitely far from anything else. A GPU's work-items
 * take the elements in turn, and a CPU's take a run each. */
#include "kernels/primitives/element.h"

#pragma options IN

#if KIND(IN) == FLOATING
DEFINE_LOAD_64(load, IN)
#else
DEFINE_LOAD(load, IN, VALUE(IN), 1, FETCH_ALIGNED)
#endif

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
#if KIND(IN) == FLOATING
        const float64 x = load(a + i), y = load(b + i);
        const float gap = f64_equal(x, y) || (f64_is_nan(x) && f64_is_nan(y)) ? 0
                          : f64_is_nan(x) || f64_is_nan(y)                    ? INFINITY
                                                           : fabs(f64_to_float(f64_sub(x, y)));
        const float size = fabs(f64_to_float(y));
#else
        const float gap = abs_diff(load(a + i), load(b + i)), size = abs(load(b + i));
#endif
        largest = fmax(largest, (float2)(gap, isfinite(size) ? size : 0));
    }
    gaps[item] = largest;
}
