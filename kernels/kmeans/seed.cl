/* Greedy k-means++ on a sample, by one group. A point's cost is its weight times its squared
 * distance to the nearest centre so far. table[candidate][point] has distances, and `factors` turns
 * those into costs. A work-item takes LANES points at a time, and the sample is a multiple of that.
 */
#include "kernels/kmeans/args.h"
#include "kernels/primitives/metric.h"

#pragma options GROUP LANES MOST_TRIALS

typedef WIDE(float, LANES) costs_of_some;
DEFINE_LOAD(load_reals, COMPUTE, REAL, LANES, FETCH_ALIGNED)

#define TOGETHER 4                            /* trials, whose loads are in flight at once */
#define SHARERS (GROUP < 32 ? 1 : GROUP / 32) /* of the sum of a trial's parts */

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

/* What the group shares. */
struct round {
    float parts[MOST_TRIALS][GROUP + 1], totals[MOST_TRIALS];
    uint trials[MOST_TRIALS], found, next;
    uchar is_taken[GROUP];
};

/* The candidates were drawn by their old costs, so this rejection draws them by their new ones.
 * False if they run out. */
INLINE bool draw_trials(local struct round *r, global const struct trial *candidates,
                        global const float *costs, struct choosing c)
{
    const uint id = get_local_id(0);
    for (uint found = 0, next = r->next; found < c.trials; found = r->found, next = r->next) {
        if (next >= c.candidates)
            return false;
        const uint count = min(c.candidates - next, min(4 * c.trials, (uint)GROUP));
        if (id < count) {
            const float cost = costs[candidates[next + id].point];
            r->is_taken[id] = cost > 0 && cost >= candidates[next + id].least_cost;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        if (id == 0) {
            uint n = 0, taken = found;
            for (; n < count && taken < c.trials; n++)
                if (r->is_taken[n])
                    r->trials[taken++] = next + n;
            r->found = taken, r->next = next + n;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    return true;
}

/* Sets the totals: the sample's cost with each trial as one more centre. */
INLINE void try_trials(local struct round *r, global const REAL *table, global const REAL *factors,
                       global const struct trial *candidates, global const float *costs,
                       struct choosing c)
{
    const uint id = get_local_id(0);
    for (uint first = 0; first < c.trials; first += TOGETHER) {
        global const REAL *rows[TOGETHER];
        costs_of_some sums[TOGETHER];
        UNROLLED (t, TOGETHER)
            rows[t] = table + (ulong)r->trials[min(first + t, c.trials - 1)] * c.points,
            sums[t] = 0;
#pragma unroll GROUP> 256 ? 2 : 4
        FOR_MY_POINTS (i)
            UNROLLED (t, TOGETHER)
                sums[t] += costs_with(rows[t], factors, costs, i);
        UNROLLED (t, TOGETHER) {
            float sum = 0;
            UNROLLED (lane, LANES)
                sum += LANE(float, sums[t], lane);
            r->parts[first + t][id] = sum;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint n = id; n < c.trials * SHARERS; n += GROUP) {
        local float *parts = r->parts[n / SHARERS] + n % SHARERS;
        float sum = 0;
        UNROLLED (part, GROUP / SHARERS)
            sum += parts[part * SHARERS];
        parts[0] = sum;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint t = id; t < c.trials; t += GROUP) {
        float sum = costs[candidates[r->trials[t]].point] * candidates[r->trials[t]].unseen;
        UNROLLED (part, SHARERS)
            sum += r->parts[t][part];
        r->totals[t] = sum;
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
}

/* chosen[0] is how many centres it found before it ran out of candidates, and their points follow.
 */
kernel GROUP_OF(GROUP) void choose_centres(global const REAL *restrict table,
                                           global const REAL *restrict factors,
                                           global const struct trial *restrict candidates,
                                           struct choosing c, global float *costs,
                                           global uint *restrict chosen)
{
    local struct round r;
    const uint id = get_local_id(0);
    uint count = 0;
    if (id == 0)
        r.next = 0;
    for (float total = INFINITY; count < c.wanted && total > c.least_total; count++) {
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        if (!draw_trials(&r, candidates, costs, c))
            break;
        try_trials(&r, table, factors, candidates, costs, c);
        uint best = 0;
        for (uint t = 1; t < c.trials; t++)
            best = r.totals[t] < r.totals[best] ? t : best;
        total = r.totals[best];
        best = r.trials[best];
        const uint point = candidates[best].point;
#pragma unroll GROUP> 256 ? 2 : 8
        FOR_MY_POINTS (i)
            *(global costs_of_some *)(costs + i) =
                costs_with(table + (ulong)best * c.points, factors, costs, i);
        /* Whatever rounding has made of its distance to itself. */
        if (id == point / LANES % GROUP)
            costs[chosen[1 + count] = point] = 0;
    }
    if (id == 0)
        chosen[0] = count;
}
