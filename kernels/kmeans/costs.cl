/* The distance of each point (A) to its centroid (B). A subgroup takes EACH. */
#include "kernels/primitives/exact.h"

#pragma options EACH

kernel void measure_costs(global const STORED(A) *restrict a, global const STORED(B) *restrict b,
                          struct pair_of_sets p, global const long *restrict labels, ulong first,
                          ulong end, global float64 *restrict costs)
{
    for (ulong i = first + get_global_id(0) / SUBGROUP * EACH, stop = min(i + EACH, end); i < stop;
         i++) {
        const ulong label = labels[i];
        float64 cost;
        exact_one(a, b, p, i, &label, &cost);
        if (SUBGROUP_LANE == 0)
            costs[i] = cost;
    }
}
