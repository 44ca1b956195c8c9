/* Gives each pair its key, from the float64 distance. A subgroup takes EACH of them. */
#include "kernels/primitives/exact.h"
#include "kernels/primitives/pair.h"

#pragma options EACH GROUP

#define AHEAD 2 /* pairs */
#define MOST_AHEAD_BYTES 4096

kernel GROUP_OF(GROUP) void judge_pairs(global const STORED(A) *restrict a,
                                        global const STORED(B) *restrict b, struct pair_of_sets p,
                                        ulong first_query, ulong first, ulong end,
                                        global struct pair *restrict pairs)
{
    const ulong start = first + get_global_id(0) / SUBGROUP * EACH, stop = min(start + EACH, end);
    const uint ahead_bytes = min(p.columns * sizeof *b, (ulong)MOST_AHEAD_BYTES);
    for (ulong at = start; at < stop; at++) {
        if (!GPU && VECTOR > 1 && at + AHEAD < stop)
            for (uint byte = 0; byte < ahead_bytes; byte += 64)
                PREFETCH((global const char *)(b + pairs[at + AHEAD].row * p.b.row_stride) + byte);
        const ulong row = pairs[at].row;
        float64 distance;
        exact_one(a, b, p, first_query + pairs[at].query, &row, &distance);
        if (SUBGROUP_LANE == 0)
            pairs[at].key = key_of(distance);
    }
}
