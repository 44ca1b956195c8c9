/* The float64 half of assign.cl and band.cl. A team takes one query, a row of A. OUT is the tag of
 * the distances. */
#include "kernels/search/exact.h"
#include "kernels/search/search.h"

#define JUDGE_PARAMETERS                                                                           \
    global const STORED(A) *restrict a, global const STORED(B) *restrict b, struct pair_of_sets p, \
        global uint *facts, struct screen s, global long *restrict index,                          \
        global STORED(OUT) *restrict distance

struct winner {
    double key;
    long row;
};

INLINE void enter(struct winner *best, double distance, ulong row)
{
    if (is_before(key_of(distance), row, best->key, best->row))
        *best = (struct winner){key_of(distance), row};
}

INLINE void judge_all(global const STORED(A) * a, global const STORED(B) * b, struct pair_of_sets p,
                      ulong i, struct winner *best)
{
    for (ulong first = 0; first < p.b.count; first += SEVERAL) {
        ulong rows[SEVERAL];
        double exact[SEVERAL];
        UNROLLED (n, SEVERAL)
            rows[n] = min(first + n, p.b.count - 1);
        exact_several(a, b, p, i, rows, exact);
        UNROLLED (n, SEVERAL)
            enter(best, exact[n], rows[n]);
    }
}

/* Each member works through its own words, and the team judges for one member at a time. */
INLINE void judge_listed(global const STORED(A) * a, global const STORED(B) * b,
                         struct pair_of_sets p, ulong i, global const uint *candidates, uint words,
                         struct winner *best)
{
    uint word = MEMBER, bits = word < words ? candidates[word] : 0;
    for (;;) {
        while (!bits && word + TEAM < words)
            bits = candidates[word += TEAM];
        const uint waiting = team_vote(bits != 0);
        if (!waiting)
            return;
        const uint member = 31 - clz(waiting), bit = 31 - clz(bits);
        const ulong row = team_get(word / 4 * 128 + bit / 2 * 8 + word % 4 * 2 + bit % 2, member);
        if (member == MEMBER)
            bits ^= 1U << bit;
        if (row >= p.b.count)
            continue;
        double exact;
        exact_one(a, b, p, i, &row, &exact);
        enter(best, exact, row);
    }
}

/* The host does not know how many doubts there are, so teams take them in turn. The direct screen
 * lists no candidates, and has every row judged. */
kernel GROUP_OF(GROUP) void judge_candidates(JUDGE_PARAMETERS,
                                             global const struct doubt *restrict doubts,
                                             global const uint *restrict candidates)
{
    const uint count = facts[FACT_NOT_FINITE] ? 0 : facts[FACT_DOUBTS], words = s.segment_rows / 32;
    if (get_global_id(0) == 0)
        facts[FACT_SETTLED] += count;
    for (uint n = get_global_id(0) / TEAM; n < count; n += get_global_size(0) / TEAM) {
        const ulong i = s.first_query + doubts[n].query;
        struct winner best = {INFINITY, NOBODY};
        if (SCREEN == SCREEN_DIRECT)
            judge_all(a, b, p, i, &best);
        else
            judge_listed(a, b, p, i, candidates + n * words, words, &best);
        if (MEMBER == 0)
            index[i] = best.row;
        if (MEMBER == 0 && distance)
            distance[i] = KEY(best.key);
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
