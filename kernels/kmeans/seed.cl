/* The trials of seed.h on a CPU, and on any device what follows from the choice. */
#include "kernels/kmeans/seed.h"
#include "kernels/primitives/exact.h"

#pragma options OUT SLICE

#if SLICE
/* Rows that are too long for one work-item are measured first, SLICE columns at a time.
 * parts[row][trial][slice] = that part of the squared distance. One work-item for each. */
#define SLICES ((p.columns + SLICE - 1) / SLICE)

kernel void measure_slices(global const STORED(A) *restrict a, global const STORED(B) *restrict b,
                           struct pair_of_sets p, global const ulong *restrict trial_rows,
                           ulong trials, ulong first, ulong end, global double *restrict parts)
{
    const ulong item = first + get_global_id(0), pair = item / SLICES;
    if (item >= end)
        return;
    const ulong left = item % SLICES * SLICE, j = trial_rows[pair % trials];
    const struct pair_of_sets slice = {p.a, p.b, min(p.columns - left, (ulong)SLICE)};
    double part;
    exact_one(a + left * p.a.column_stride, b + left * p.b.column_stride, slice, pair / trials, &j,
              &part);
    parts[item] = part;
}

INLINE double join_slices(global const double *parts, struct pair_of_sets p, ulong pair)
{
    double total = 0;
    for (ulong slice = 0; slice < SLICES; slice++)
        total += parts[pair * SLICES + slice];
    return total;
}
#endif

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
#if SLICE
            distances[0] = join_slices(parts, p, i - first_row);
#else
            exact_one(a, b, p, i - first_row, trials.rows, distances);
#endif
            totals[0] += costs[i] = fmin(cost, WEIGHED(distances[0], weight));
            continue;
        }
        gains[i] = 0;
        for (uint t = 0; t < trials.count; t += SEVERAL) {
#if SLICE
            for (uint n = 0; n < SEVERAL; n++)
                distances[n] = t + n < trials.count
                                   ? join_slices(parts, p, (i - first_row) * trials.count + t + n)
                                   : INFINITY;
#else
            exact_several(a, b, p, i - first_row, trials.rows + t, distances);
#endif
            UNROLLED (n, SEVERAL) {
                totals[t + n] += fmin(cost, WEIGHED(distances[n], weight));
                gains[i] |= (uint)(WEIGHED(distances[n], weight) < cost) << (t + n);
            }
        }
    }
    for (uint t = 0; t < trials.count; t++)
        sums[t * blocks + block] = totals[t];
}

/* Row j of B, which was trial number `trial`, becomes a centre. A subgroup takes one point, and few
 * points gain, so most are not read. */
kernel void take_centre(global const STORED(A) *restrict a, global const STORED(B) *restrict b,
                        struct pair_of_sets p, ulong first_row,
                        global const double *restrict weights, global double *costs,
                        global const uint *restrict gains, uint trial, ulong j, ulong first,
                        ulong end, global const double *restrict parts)
{
    const ulong row = first + get_global_id(0) / SUBGROUP, i = first_row + row;
    if (row >= end || !(gains[i] >> trial & 1))
        return;
    double distance;
#if SLICE
    distance = join_slices(parts, p, row);
#else
    exact_one(a, b, p, row, &j, &distance);
#endif
    if (SUBGROUP_LANE == 0)
        costs[i] = fmin(costs[i], WEIGHED(distance, weights ? weights[i] : 1));
}

/* to[label] = a[chosen[label]], as OUT. One work-item per coordinate. */
kernel void copy_rows(global const STORED(A) *restrict a, struct rows rows, ulong columns,
                      global const ulong *restrict chosen, ulong first, ulong end,
                      global STORED(OUT) *restrict to)
{
    const ulong cell = first + get_global_id(0), label = cell / columns;
    if (cell < end)
        to[cell] =
            load_a(a + chosen[label] * rows.row_stride + cell % columns * rows.column_stride);
}
