/* Greedy k-means++ on a sample, by one group. A point's cost is its weight times its squared
 * distance to the nearest centre so far. table[candidate][point] has distances, and `factors` turns
 * those into costs. A work-item takes LANES points at a time, and the sample is a multiple of that.
 */
#include "kernels/kmeans/args.h"
#include "kernels/primitives/metric.h"

#pragma options GROUP LANES

typedef WIDE(float, LANES) costs_of_some;
DEFINE_LOAD(load_reals, COMPUTE, REAL, LANES, FETCH_ALIGNED)

#define FOR_MY_POINTS(i) for (uint i = get_local_id(0) * LANES; i < c.points; i += GROUP * LANES)

/* With that row of the table as one more centre. A NaN changes nothing. */
INLINE costs_of_some costs_with(global const REAL *row, global const REAL *factors,
                                global const float *costs, uint i)
{
    const costs_of_some x = CONVERT(float, LANES)(load_reals(row + i) * load_reals(factors + i));
    const costs_of_some cost = METRIC == COSINE ? x : x * x,
                        old = FETCH_ALIGNED(float, LANES, costs + i);
    return cost < old ? cost : old;
}

/* chosen[0] is how many centres it found before it ran out of candidates, and their points follow.
 */
kernel GROUP_OF(GROUP) void choose_centres(global const REAL *restrict table,
                                           global const REAL *restrict factors,
                                           global const struct trial *restrict candidates,
                                           struct choosing c, global float *costs,
                                           global uint *restrict chosen)
{
    local float parts[MAX_TRIALS][GROUP + 1];
    local uint trials[MAX_TRIALS], found, next;
    const uint id = get_local_id(0);
    uint count = 0;
    if (id == 0)
        next = 0;
    for (float total = INFINITY; count < c.wanted && total > c.least_total; count++) {
        /* They were drawn by their old costs, so this rejection draws them by their new ones. */
        if (id == 0)
            for (found = 0; found < c.trials && next < c.candidates; next++) {
                const float cost = costs[candidates[next].point];
                if (cost > 0 && cost >= candidates[next].least_cost)
                    trials[found++] = next;
            }
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        if (found < c.trials)
            break;
        for (uint t = 0; t < c.trials; t++) {
            costs_of_some sums = 0;
#pragma unroll 8
            FOR_MY_POINTS(i)
            sums += costs_with(table + (ulong)trials[t] * c.points, factors, costs, i);
            float sum = 0;
            UNROLLED (lane, LANES)
                sum += LANE(float, sums, lane);
            parts[t][id] = sum;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint t = id; t < c.trials; t += GROUP) {
            float sum = costs[candidates[trials[t]].point] * candidates[trials[t]].unseen;
            for (uint other = 0; other < GROUP; other++)
                sum += parts[t][other];
            parts[t][GROUP] = sum;
        }
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        uint best = 0;
        for (uint t = 1; t < c.trials; t++)
            best = parts[t][GROUP] < parts[best][GROUP] ? t : best;
        total = parts[best][GROUP];
        best = trials[best];
#pragma unroll 8
        FOR_MY_POINTS(i)
        *(global costs_of_some *)(costs + i) =
            costs_with(table + (ulong)best * c.points, factors, costs, i);
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        if (id == 0) /* whatever rounding has made of its distance to itself */
            costs[chosen[1 + count] = candidates[best].point] = 0;
    }
    if (id == 0)
        chosen[0] = count;
}
