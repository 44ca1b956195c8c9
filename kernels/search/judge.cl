/* The float64 half of tensor_assign.h and band.cl. A subgroup takes one query, a row of A. OUT is
 * the tag of the distances. */
#include "kernels/primitives/exact.h"
#include "kernels/search/search.h"

#pragma options GROUP OUT SCREEN

#define JUDGE_PARAMETERS                                                                           \
    global const STORED(A) *restrict a, global const STORED(B) *restrict b, struct pair_of_sets p, \
        global uint *status, struct screen s, global long *restrict index,                         \
        global STORED(OUT) *restrict distance

INLINE void judge_all(global const STORED(A) * a, global const STORED(B) * b, struct pair_of_sets p,
                      ulong i, struct ranked *best)
{
    for (ulong first = 0; first < p.b.count; first += SEVERAL) {
        ulong rows[SEVERAL];
        float64 exact[SEVERAL];
        UNROLLED (n, SEVERAL)
            rows[n] = min(first + n, p.b.count - 1);
        exact_several(a, b, p, i, rows, exact);
        UNROLLED (n, SEVERAL)
            keep_best(best, exact[n], rows[n]);
    }
}

/* Each lane works through its own words, and the subgroup judges for one lane at a time. */
INLINE void judge_listed(global const STORED(A) * a, global const STORED(B) * b,
                         struct pair_of_sets p, ulong i, global const uint *candidates, uint words,
                         struct ranked *best)
{
    uint word = SUBGROUP_LANE, bits = word < words ? candidates[word] : 0;
    for (;;) {
        while (!bits && word + SUBGROUP < words)
            bits = candidates[word += SUBGROUP];
        const uint waiting = subgroup_vote(bits != 0);
        if (!waiting)
            return;
        const uint lane = 31 - clz(waiting), bit = 31 - clz(bits);
        const ulong row = subgroup_get(word / 4 * 128 + bit / 2 * 8 + word % 4 * 2 + bit % 2, lane);
        if (lane == SUBGROUP_LANE)
            bits ^= 1U << bit;
        if (row >= p.b.count)
            continue;
        float64 exact;
        exact_one(a, b, p, i, &row, &exact);
        keep_best(best, exact, row);
    }
}

/* The host may not know how many queries are ambiguous, so subgroups take in turn those from
 * `first` to `end` that there are. The direct screen lists no candidates, and has every row judged.
 */
kernel
GROUP_OF(GROUP) void judge_candidates(JUDGE_PARAMETERS,
                                      global const struct ambiguous_query *restrict ambiguous,
                                      global const uint *restrict candidates, uint first, uint end)
{
    const uint count = status[STATUS_NOT_FINITE]
                           ? 0
                           : sub_sat(min(status[STATUS_AMBIGUOUS], end), first),
               words = s.segment_rows / 32;
    if (get_global_id(0) == 0)
        status[STATUS_SETTLED] += count;
    for (uint n = get_global_id(0) / SUBGROUP; n < count; n += get_global_size(0) / SUBGROUP) {
        const ulong i = s.first_query + ambiguous[first + n].query;
        struct ranked best = NOT_RANKED;
        if (SCREEN == SCREEN_DIRECT)
            judge_all(a, b, p, i, &best);
        else
            judge_listed(a, b, p, i, candidates + n * words, words, &best);
        if (SUBGROUP_LANE == 0)
            index[i] = best.row;
        if (SUBGROUP_LANE == 0 && distance)
            distance[i] = F64_AS(OUT, KEY(best.key));
    }
}

kernel GROUP_OF(GROUP) void measure_nearest(JUDGE_PARAMETERS)
{
    const ulong query = get_global_id(0) / SUBGROUP, i = s.first_query + query;
    if (query >= s.queries)
        return;
    const ulong row = min((ulong)index[i], p.b.count - 1); /* unwritten if a value is not finite */
    float64 exact;
    exact_one(a, b, p, i, &row, &exact);
    if (SUBGROUP_LANE == 0)
        distance[i] = F64_AS(OUT, KEY(key_of(exact)));
}
