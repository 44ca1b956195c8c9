/* The trials of seed.h on a CPU, and on any device what follows from the choice. */
#include "kernels/kmeans/seed.h"
#include "kernels/search/exact.h"

kernel GROUP_OF(1) void try_centres(SEED_PARAMETERS)
{
    const ulong block = first_block + get_group_id(0);
    double totals[MAX_TRIALS] = {0};
    for (ulong i = block * block_rows; i < min((block + 1) * block_rows, first_row + p.a.count);
         i++) {
        const double weight = weights ? weights[i] : 1,
                     cost = trials.count == 1 ? INFINITY : costs[i];
        double distances[SEVERAL];
        if (trials.count == 1) {
            exact_one(a, b, p, i - first_row, trials.rows, distances);
            totals[0] += costs[i] = fmin(cost, WEIGHED(distances[0], weight));
            continue;
        }
        gains[i] = 0;
        for (uint t = 0; t < trials.count; t += SEVERAL) {
            exact_several(a, b, p, i - first_row, trials.rows + t, distances);
            UNROLLED (n, SEVERAL) {
                totals[t + n] += fmin(cost, WEIGHED(distances[n], weight));
                gains[i] |= (uint)(WEIGHED(distances[n], weight) < cost) << (t + n);
            }
        }
    }
    for (uint t = 0; t < trials.count; t++)
        sums[t * blocks + block] = totals[t];
}

/* Row j of B, which was trial number `trial`, becomes a centre. A team takes one point, and few
 * points gain, so most are not read. */
kernel void take_centre(global const STORED(A) *restrict a, global const STORED(B) *restrict b,
                        struct pair_of_sets p, ulong first_row,
                        global const double *restrict weights, global double *costs,
                        global const uint *restrict gains, uint trial, ulong j, ulong first,
                        ulong end)
{
    const ulong row = first + get_global_id(0) / TEAM, i = first_row + row;
    if (row >= end || !(gains[i] >> trial & 1))
        return;
    double distance;
    exact_one(a, b, p, row, &j, &distance);
    if (MEMBER == 0)
        costs[i] = fmin(costs[i], WEIGHED(distance, weights ? weights[i] : 1));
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
