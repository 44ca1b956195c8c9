/* Settling after a screen: the best two scores of each group say which rows must be judged. BUCKETS
 * is 1 when the best score is all that matters. */
#include "kernels/search/bound.h"
#include "kernels/search/settle.h"

#pragma options BUCKETS LANES

#define EACH (BUCKETS > SUBGROUP ? BUCKETS / SUBGROUP : 1)

INLINE ulong best_at(ulong group)
{
    return group / LANES * 2 * LANES + group % LANES;
}

/* A score that at least `wanted` rows reach. Groups are folded into buckets, each of which vouches
 * for one row, and the wanted-th best bucket is found a bit at a time. */
INLINE float kth_score(global const float *best_two, ulong groups, uint wanted)
{
    float best[EACH];
    for (int n = 0; n < EACH; n++)
        best[n] = INFINITY;
    for (ulong start = SUBGROUP_LANE; start < groups; start += SUBGROUP * EACH)
#pragma unroll GPU ? EACH : 1
        for (int n = 0; n < EACH; n++)
            if (start + n * SUBGROUP < groups)
                best[n] = fmin(best[n], best_two[best_at(start + n * SUBGROUP)]);
    if (BUCKETS == 1) {
        for (uint apart = 1; apart < SUBGROUP; apart *= 2)
            best[0] = fmin(best[0], subgroup_get_float(best[0], SUBGROUP_LANE ^ apart));
        return best[0];
    }
    uint bits = 0;
    for (uint bit = 1U << 31; bit; bit /= 2) {
        const float guess = AS_SCORE(bits | bit);
        uint below = 0;
        for (int n = 0; n < EACH; n++)
            below += best[n] < guess;
        for (uint apart = 1; apart < SUBGROUP; apart *= 2)
            below += subgroup_get(below, SUBGROUP_LANE ^ apart);
        if (below < wanted && guess == guess)
            bits |= bit;
    }
    return AS_SCORE(bits);
}

/* Unless `measures`, a query's only candidate is taken unjudged. */
INLINE long judge_groups(struct query q, global const float *best_two, struct screen s,
                         bool measures, struct bookmark *at, long budget, struct heap *h)
{
    const ulong groups = s.segments * LANES, first = at->next;
    const uint places = s.segment_rows / LANES;
    /* Each lone candidate waits for the next, so that the last is still unjudged at the end. */
    ulong waiting = NOBODY;
    float64 judged;
    at->next = groups;
    for (ulong start = first; start < at->next; start += SUBGROUP) {
        const bool mine = start + SUBGROUP_LANE < groups;
        const float best = mine ? best_two[best_at(start + SUBGROUP_LANE)] : 0;
        const bool near = mine && !(best > at->limit);
        uint found = subgroup_vote(near);
        if (!found)
            continue;
        /* A score of 0 with a place is a denormal, and some devices flush the place away. */
        const uint crowded = subgroup_vote(
            near && (!(best_two[best_at(start + SUBGROUP_LANE) + LANES] > at->limit) ||
                     as_uint(best) << 1 == 0));
        for (; found; found &= found - 1) {
            const uint lane = 31 - clz(found & -found);
            const ulong group = start + lane, segment_start = group / LANES * s.segment_rows;
            const ulong row = segment_start + group % LANES +
                              (subgroup_get(as_uint(best), lane) & (places - 1)) * LANES;
            if (budget <= 0) {
                at->next = group;
                break;
            }
            if (crowded >> lane & 1) {
                judge_run(q, segment_start + group % LANES, LANES,
                          min(segment_start + s.segment_rows, q.p.b.count), h);
                at->candidates += 2;
                budget -= places;
            } else if (row < q.p.b.count && MAY_FIND(q, row)) {
                if (waiting != NOBODY) {
                    exact_one(q.a, q.b, q.p, q.i, &waiting, &judged);
                    heap_offer(h, judged, waiting);
                }
                waiting = row;
                at->candidates++;
                budget--;
            }
        }
    }
    if (waiting != NOBODY) {
        judged = F64(0);
        if (measures || at->candidates > 1 || at->next < groups)
            exact_one(q.a, q.b, q.p, q.i, &waiting, &judged);
        heap_offer(h, judged, waiting);
    }
    return at->next < groups ? -1 : max(budget, 0L);
}

INLINE long judge_query(struct query q, struct screened by, struct settling t, bool resumes,
                        bool measures, struct bookmark *at, struct heap *h)
{
    const struct screen s = by.s;
    global const float *best_two = by.best_two + at->query * s.segments * LANES * 2;
    if (!resumes)
        at->limit =
            score_limit(kth_score(best_two, s.segments * LANES, t.k + q.filter.exclude_self),
                        vload2(s.first_query + at->query, by.sizes), 0, by.status, q.p.columns,
                        s.segment_rows / LANES);
    return judge_groups(q, best_two, s, measures, at, t.budget, h);
}
