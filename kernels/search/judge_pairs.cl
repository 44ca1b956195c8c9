/* Gives each pair its key, from the float64 distance. A subgroup takes EACH of them. */
#include "kernels/primitives/exact.h"
#include "kernels/primitives/pair.h"

#pragma options EACH GROUP

kernel GROUP_OF(GROUP) void judge_pairs(global const STORED(A) *restrict a,
                                        global const STORED(B) *restrict b, struct pair_of_sets p,
                                        ulong first_query, ulong first, ulong end,
                                        global struct pair *restrict pairs)
{
    const ulong start = first + get_global_id(0) / SUBGROUP * EACH, stop = min(start + EACH, end);
    for (ulong at = start; at < stop; at++) {
        if (!GPU && at + ROWS_AHEAD < stop)
            prefetch_row(b, p, pairs[at + ROWS_AHEAD].row);
        const ulong row = pairs[at].row;
        float64 distance;
        exact_one(a, b, p, first_query + pairs[at].query, &row, &distance);
        if (SUBGROUP_LANE == 0)
            pairs[at].key = key_of(distance);
    }
}
