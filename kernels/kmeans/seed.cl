/* k-means++. A point's cost is its weight times its squared distance to the nearest centre so far.
 * A team takes one block of points (A), and sums[n][block] is their cost if row trials[n] of B
 * became a centre. With one trial and `commit`, it does. A holds the points from `first_row` on. */
#include "kernels/search/exact.h"

#define MAX_TRIALS 24

struct trials {
    ulong count, rows[MAX_TRIALS];
};

kernel GROUP_OF(GROUP) void try_centres(global const STORED(A) *restrict a,
                                        global const STORED(B) *restrict b, struct pair_of_sets p,
                                        ulong first_row, global const double *restrict weights,
                                        global double *costs, struct trials trials, uint is_first,
                                        uint commit, ulong block_rows, ulong first, ulong end,
                                        ulong blocks, global double *restrict sums)
{
    const ulong block = first + get_global_id(0) / TEAM;
    if (block >= end)
        return;
    double totals[MAX_TRIALS] = {0};
    for (ulong i = block * block_rows; i < min((block + 1) * block_rows, first_row + p.a.count);
         i++) {
        const double weight = weights ? weights[i] : 1, cost = is_first ? INFINITY : costs[i];
        double distances[SEVERAL];
        if (commit) {
            exact_one(a, b, p, i - first_row, trials.rows, distances);
            const double lower = fmin(cost, weight * distances[0]);
            totals[0] += lower;
            if (MEMBER == 0)
                costs[i] = lower;
            continue;
        }
        for (uint t = 0; t < trials.count; t += SEVERAL) {
            exact_several(a, b, p, i - first_row, trials.rows + t, distances);
            UNROLLED (n, SEVERAL)
                totals[t + n] += fmin(cost, weight * distances[n]);
        }
    }
    for (uint t = 0; MEMBER == 0 && t < trials.count; t++)
        sums[t * blocks + block] = totals[t];
}

/* to[label] = a[chosen[label]], as OUT. One work-item per coordinate. */
kernel void copy_rows(global const STORED(A) *restrict a, struct rows rows, ulong columns,
                      global const ulong *restrict chosen, ulong k, global STORED(OUT) *restrict to)
{
    const ulong cell = get_global_id(0), label = cell / columns;
    if (label < k)
        to[cell] =
            load_a(a + chosen[label] * rows.row_stride + cell % columns * rows.column_stride);
}
