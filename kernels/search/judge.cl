/* The float64 half of assign.cl. A team takes one query, a row of A. OUT is the tag of the
 * distances. */
#include "kernels/search/exact.h"
#include "kernels/search/search.h"

#define JUDGE_PARAMETERS                                                                           \
    global const STORED(A) *restrict a, global const STORED(B) *restrict b, struct pair_of_sets p, \
        global uint *facts, struct screen s, global long *restrict index,                          \
        global STORED(OUT) *restrict distance

/* The host does not know how many doubts there are, so teams take them in turn. */
kernel GROUP_OF(GROUP) void judge_candidates(JUDGE_PARAMETERS,
                                             global const struct doubt *restrict doubts,
                                             global const uint *restrict candidates)
{
    const uint count = facts[FACT_NOT_FINITE] ? 0 : facts[FACT_DOUBTS], words = s.segment_rows / 32;
    if (get_global_id(0) == 0)
        facts[FACT_SETTLED] += count;
    for (uint n = get_global_id(0) / TEAM; n < count; n += get_global_size(0) / TEAM) {
        const ulong i = s.first_query + doubts[n].query;
        double best_key = INFINITY;
        long best_row = NOBODY;
        /* Each member works through its own words, and the team judges for one member at a time. */
        uint word = MEMBER, bits = word < words ? candidates[n * words + word] : 0;
        for (;;) {
            while (!bits && word + TEAM < words)
                bits = candidates[n * words + (word += TEAM)];
            const uint waiting = team_vote(bits != 0);
            if (!waiting)
                break;
            const uint member = 31 - clz(waiting), bit = 31 - clz(bits);
            const ulong row =
                team_get(word / 4 * 128 + bit / 2 * 8 + word % 4 * 2 + bit % 2, member);
            if (member == MEMBER)
                bits ^= 1U << bit;
            double exact;
            if (row >= p.b.count)
                continue;
            exact_one(a, b, p, i, &row, &exact);
            if (is_before(key_of(exact), row, best_key, best_row)) {
                best_key = key_of(exact);
                best_row = row;
            }
        }
        if (MEMBER == 0)
            index[i] = best_row;
        if (MEMBER == 0 && distance)
            distance[i] = KEY(best_key);
    }
}

kernel GROUP_OF(GROUP) void measure_nearest(JUDGE_PARAMETERS)
{
    const ulong query = get_global_id(0) / TEAM, i = s.first_query + query;
    if (query >= s.queries)
        return;
    const ulong row = min((ulong)index[i], p.b.count - 1); /* unwritten if a value is not finite */
    double exact;
    exact_one(a, b, p, i, &row, &exact);
    if (MEMBER == 0)
        distance[i] = KEY(key_of(exact));
}
