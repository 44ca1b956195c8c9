/* The sums of update.cl with no sort, for a GPU and points (A) of up to COLUMNS columns. A group
 * takes one run of a problem's n points, and a work-item one of its k clusters. Tile by tile, each
 * point sets its bit for its cluster, which adds them in order. Each cluster's rows in a run are a
 * piece. */
#include "kernels/kmeans/args.h"
#include "kernels/primitives/metric.h"

#pragma options COLUMNS VECTOR WEIGHTED

#define GROUP SHORT_ROWS_GROUP
DEFINE_LOAD(load_vector, A, double, VECTOR, FETCH_ALIGNED)
#define WORDS 16 /* in a tile */
#define LOWEST_BIT(bits) (31 - clz((bits) & -(bits)))

kernel GROUP_OF(GROUP) void sum_short_rows(global const STORED(A) *restrict a, struct rows rows,
                                           ulong columns, global const double *restrict weights,
                                           global const double *restrict scales,
                                           global const long *restrict labels,
                                           global uint2 *restrict starts, uint n, uint k,
                                           uint run_rows, uint runs, uint first_group,
                                           global double *restrict sums)
{
    local uint members[WORDS][GROUP];
    const uint id = get_local_id(0), group = first_group + get_group_id(0);
    const uint problem = group / runs, run = group % runs, label = problem * k + id;
    const uint end = problem * n + min((run + 1) * run_rows, n);
    double totals[COLUMNS] = {0}, weight = 0;
    for (uint first = problem * n + run * run_rows; first < end; first += 32 * WORDS) {
        UNROLLED (word, WORDS)
            members[word][id] = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        UNROLLED (part, 32 * WORDS / GROUP) {
            const uint place = part * GROUP + id;
            if (first + place < end)
                atomic_or(&members[place / 32][labels[first + place] - problem * k],
                          1U << place % 32);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        uint words = 0, bits = 0, start = 0;
        UNROLLED (word, WORDS)
            words |= (uint)(members[word][id] != 0) << word;
        for (; words | bits; bits &= bits - 1) {
            if (!bits) {
                bits = members[LOWEST_BIT(words)][id];
                start = first + 32 * LOWEST_BIT(words);
                words &= words - 1;
            }
            const uint i = start + LOWEST_BIT(bits);
            const double w = WEIGHTED ? weights[i] : 1;
            weight += w;
            UNROLLED (v, COLUMNS / VECTOR) {
                const uint column = min((uint)v * VECTOR, (uint)columns - VECTOR);
                const WIDE(double, VECTOR) x = SCALED(
                    load_vector(a + i * rows.row_stride + column * rows.column_stride), scales[i]);
                UNROLLED (c, VECTOR)
                    totals[v * VECTOR + c] += w * LANE(double, x, c);
            }
        }
    }
    if (id >= k)
        return;
    sums += ((ulong)label * runs + run) * (columns + 1);
    UNROLLED (c, COLUMNS)
        if (c < columns)
            sums[c] = totals[c];
    sums[columns] = weight;
    if (run == 0)
        starts[label + 1] = (uint2)(0, (label + 1) * runs);
    if (group == 0 && id == 0)
        starts[0] = 0;
}
