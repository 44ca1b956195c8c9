/* The answers: a team takes one query (a row of A), works out from the marks which rows of B could
 * be among its k nearest, and judges those in float64. With no screen it judges them all.
 * BUCKETS is 1 when the best score is all that matters. OUT is the tag of the distances. */
#include "kernels/search/bound.h"
#include "kernels/search/exact.h"

#define EACH (BUCKETS > TEAM ? BUCKETS / TEAM : 1)

/* The best k so far, as a heap with the worst on top. Only a team's first member touches it. */
struct heap {
    global double *keys;
    global long *rows;
    ulong size;
    double worst_key;
    long worst_row;
};

/* Puts the pair in place of the top. */
INLINE void sift_down(struct heap *h, double key, long row)
{
    ulong at = 0;
    for (ulong child; (child = 2 * at + 1) < h->size; at = child) {
        child += child + 1 < h->size &&
                 is_before(h->keys[child], h->rows[child], h->keys[child + 1], h->rows[child + 1]);
        if (!is_before(key, row, h->keys[child], h->rows[child]))
            break;
        h->keys[at] = h->keys[child];
        h->rows[at] = h->rows[child];
    }
    h->keys[at] = key;
    h->rows[at] = row;
}

INLINE void offer(struct heap *h, double distance, long row)
{
    const double key = key_of(distance);
    if (MEMBER != 0 || !is_before(key, row, h->worst_key, h->worst_row))
        return;
    if (!ONLY_ONE)
        sift_down(h, key, row);
    h->worst_key = ONLY_ONE ? key : h->keys[0];
    h->worst_row = ONLY_ONE ? row : h->rows[0];
}

INLINE ulong mark_at(ulong group)
{
    return group / LANES * 2 * LANES + group % LANES;
}

/* A score that at least `wanted` rows reach. Groups are folded into buckets, each of which vouches
 * for one row, and the wanted-th best bucket is found a bit at a time. */
INLINE float kth_score(global const float *marks, ulong groups, uint wanted)
{
    float best[EACH];
    for (int n = 0; n < EACH; n++)
        best[n] = INFINITY;
    for (ulong start = MEMBER; start < groups; start += TEAM * EACH)
#pragma unroll GPU ? EACH : 1
        for (int n = 0; n < EACH; n++)
            if (start + n * TEAM < groups)
                best[n] = fmin(best[n], marks[mark_at(start + n * TEAM)]);
    if (BUCKETS == 1) {
        for (uint apart = 1; apart < TEAM; apart *= 2)
            best[0] = fmin(best[0], team_get_float(best[0], MEMBER ^ apart));
        return best[0];
    }
    /* Counting `bits` up runs through the floats in order. */
#define AS_SCORE(bits) as_float((bits) >> 31 ? (bits) & 0x7fffffff : ~(bits))
    uint bits = 0;
    for (uint bit = 1U << 31; bit; bit /= 2) {
        const float trial = AS_SCORE(bits | bit);
        uint below = 0;
        for (int n = 0; n < EACH; n++)
            below += best[n] < trial;
        for (uint apart = 1; apart < TEAM; apart *= 2)
            below += team_get(below, MEMBER ^ apart);
        if (below < wanted && trial == trial)
            bits |= bit;
    }
    return AS_SCORE(bits);
}

/* Judges rows first, first + stride, ... below `end`. */
INLINE void judge_run(global const STORED(A) * a, global const STORED(B) * b, struct pair_of_sets p,
                      ulong i, ulong first, ulong stride, ulong end, ulong excluded, struct heap *h)
{
    for (; first < end; first += SEVERAL * stride) {
        ulong rows[SEVERAL];
        double distances[SEVERAL];
        UNROLLED (n, SEVERAL)
            rows[n] = min(first + n * stride, end - 1);
        exact_several(a, b, p, i, rows, distances);
        UNROLLED (n, SEVERAL)
            if (first + n * stride < end && rows[n] != excluded)
                offer(h, distances[n], rows[n]);
    }
}

/* Without `distance`, a query's only candidate is taken unjudged. */
kernel GROUP_OF(GROUP) void settle(global const STORED(A) *restrict a,
                                   global const STORED(B) *restrict b, struct pair_of_sets p,
                                   global const float *restrict marks,
                                   global const float *restrict sizes, global uint *facts,
                                   struct screen s, ulong first, ulong k, uint exclude_self,
                                   global double *keys, global long *index,
                                   global STORED(OUT) * distance)
{
    const ulong query = get_global_id(0) / TEAM, i = first + query;
    if (query >= s.queries || facts[FACT_NOT_FINITE])
        return;
    const ulong excluded = exclude_self ? i : NOBODY;
    struct heap h = {keys + query * k, index + i * k, k, INFINITY, NOBODY};
    for (ulong n = 0; !ONLY_ONE && MEMBER == 0 && n < k; n++) {
        h.keys[n] = INFINITY;
        h.rows[n] = NOBODY;
    }

#if SCREEN == SCREEN_NONE
    judge_run(a, b, p, i, 0, 1, p.b.count, excluded, &h);
    ulong candidates = p.b.count;
#else
    const ulong groups = s.segments * LANES;
    const uint places = s.segment_rows / LANES;
    marks += query * groups * 2;
    const float limit =
        score_limit(kth_score(marks, groups, k + exclude_self),
                    vload2(s.first_query + query, sizes), 0, facts, p.columns, places);
    /* Each lone candidate waits for the next, so that the last is still unjudged at the end. */
    ulong candidates = 0, waiting = NOBODY;
    double judged;
    for (ulong start = 0; start < groups; start += TEAM) {
        const bool mine = start + MEMBER < groups;
        const float best = mine ? marks[mark_at(start + MEMBER)] : 0;
        const bool near = mine && !(best > limit);
        uint found = team_vote(near);
        if (!found)
            continue;
        const uint crowded = team_vote(near && !(marks[mark_at(start + MEMBER) + LANES] > limit));
        for (; found; found &= found - 1) {
            const uint member = 31 - clz(found & -found);
            const ulong group = start + member, segment_start = group / LANES * s.segment_rows;
            const ulong row = segment_start + group % LANES +
                              (team_get(as_uint(best), member) & (places - 1)) * LANES;
            if (crowded >> member & 1) {
                judge_run(a, b, p, i, segment_start + group % LANES, LANES,
                          min(segment_start + s.segment_rows, p.b.count), excluded, &h);
                candidates += 2;
            } else if (row < p.b.count && row != excluded) {
                if (waiting != NOBODY) {
                    exact_one(a, b, p, i, &waiting, &judged);
                    offer(&h, judged, waiting);
                }
                waiting = row;
                candidates++;
            }
        }
    }
    if (waiting != NOBODY) {
        judged = 0;
        if (distance || candidates > 1)
            exact_one(a, b, p, i, &waiting, &judged);
        offer(&h, judged, waiting);
    }
#endif

    if (MEMBER != 0)
        return;
    if (candidates > k)
        atomic_inc(facts + FACT_SETTLED);
    for (ulong n = k; n-- > 0;) { /* the worst leaves first, to the place that the heap gives up */
        const double key = ONLY_ONE ? h.worst_key : h.keys[0];
        const long row = ONLY_ONE ? h.worst_row : h.rows[0];
        if (!ONLY_ONE && (h.size = n) > 0)
            sift_down(&h, h.keys[n], h.rows[n]);
        index[i * k + n] = row;
        if (distance)
            distance[i * k + n] = KEY(key);
    }
}
