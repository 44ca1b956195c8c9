/* All the stages of settling by way of a list in one launch, for queries that have few candidates.
 * A work-group takes one query, a row of A. OUT is the tag of the distances.
 *
 * The rows with the best scores are judged first. No answer is past the farthest of them, and since
 * that distance is exact, the limit allows for a score's error once and not twice. */
#define LISTS_LOCALLY true
#include "kernels/primitives/exact.h"
#include "kernels/search/candidates.h"

#pragma options OUT

#define RANKED (GROUP < RANKED_AT_ONCE ? GROUP : RANKED_AT_ONCE)
#define TOGETHER (SUBGROUP > 1 ? 2 : 1)
#define MOST_KEPT 768
#define NO_EDGE ((struct pair){F64(INFINITY), 0, NO_ROW})

struct scored {
    float score;
    uint row;
};

INLINE struct scored scored_at(struct screen s, uint vector, uint lane, float score)
{
    const uint place = as_uint(score) & (s.segment_rows / LANES - 1);
    return (struct scored){score, vector / SEGMENT_VECTORS * s.segment_rows + place * LANES +
                                      vector % SEGMENT_VECTORS * WIDTH + lane};
}

#if GROUP == 1
/* Puts in `rows` the best of the best `wanted` groups, and returns the last one's score. */
INLINE float choose_rows(global const floats *restrict best_two, struct screen s, uint wanted,
                         local float *scores, local uint *rows, float *least)
{
    for (uint n = 0; n < wanted; n++)
        scores[n] = INFINITY, rows[n] = NO_ROW;
    for (uint vector = 0; vector < s.segments * SEGMENT_VECTORS; vector++) {
        const floats best = best_two[best_at(vector)];
        if (!any(best < scores[wanted - 1]))
            continue;
        for (uint lane = 0; lane < WIDTH; lane++) {
            const struct scored next = scored_at(s, vector, lane, LANE(float, best, lane));
            if (!(next.score < scores[wanted - 1]))
                continue;
            uint at = wanted - 1;
            for (; at > 0 && next.score < scores[at - 1]; at--)
                scores[at] = scores[at - 1], rows[at] = rows[at - 1];
            scores[at] = next.score, rows[at] = next.row;
        }
    }
    *least = scores[0];
    return scores[wanted - 1];
}
#else
/* Among the groups that this work-item also goes through in list_candidates. */
INLINE struct scored own_best(global const floats *restrict best_two, struct screen s)
{
    floats least = INFINITY;
    uint4 vectors = 0;
#pragma unroll 16
    for (uint vector = get_local_id(0); vector < s.segments * SEGMENT_VECTORS; vector += GROUP) {
        const floats best = best_two[best_at(vector)];
        vectors = best < least ? (uint4)vector : vectors;
        least = best < least ? best : least;
    }
    struct scored own = {INFINITY, NO_ROW};
    UNROLLED (lane, WIDTH)
        if (LANE(float, least, lane) < own.score)
            own = scored_at(s, LANE(uint, vectors, lane), lane, LANE(float, least, lane));
    return own;
}

/* Puts in `rows` those of the best `wanted` work-items, and returns the last one's score. This
 * work-item's own goes to *least. */
INLINE float choose_rows(global const floats *restrict best_two, struct screen s, uint wanted,
                         local float *scores, local uint *rows, float *least)
{
    const uint id = get_local_id(0);
    struct scored own = own_best(best_two, s);
    *least = own.score;
    scores[id] = own.score, rows[id] = own.row;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint other = id + RANKED; id < RANKED && other < GROUP; other += RANKED)
        if (scores[other] < own.score)
            own = (struct scored){scores[id] = scores[other], rows[other]};
    barrier(CLK_LOCAL_MEM_FENCE);
    uint rank = id < RANKED ? 0 : wanted;
#pragma unroll 16
    for (uint other = 0; other < (id < RANKED ? RANKED : 0); other++)
        rank += scores[other] < own.score || (scores[other] == own.score && other < id);
    if (rank < wanted)
        rows[rank] = own.row;
    if (rank == wanted - 1)
        scores[GROUP] = own.score;
    barrier(CLK_LOCAL_MEM_FENCE);
    return scores[GROUP];
}
#endif

/* Keeps, in any order, those of the rows that are not past the edge. Returns how many there are. */
INLINE uint judge_rows(global const STORED(A) * a, global const STORED(B) * b,
                       struct pair_of_sets p, ulong i, local const uint *rows, uint count,
                       struct pair edge, local struct pair *kept, local uint *kept_count)
{
    clear_words(kept_count, 1);
    for (uint first = get_local_id(0) / SUBGROUP * TOGETHER; first < count;
         first += GROUP / SUBGROUP * TOGETHER) {
        if (!GPU && first + ROWS_AHEAD < count && rows[first + ROWS_AHEAD] < p.b.count)
            prefetch_row(b, p, rows[first + ROWS_AHEAD]);
        ulong some[2];
        float64 exact[2];
        UNROLLED (n, TOGETHER)
            some[n] = min((ulong)rows[min(first + n, count - 1)], p.b.count - 1);
        if (TOGETHER > 1)
            exact_two(a, b, p, i, some, exact);
        else
            exact_one(a, b, p, i, some, exact);
        UNROLLED (n, TOGETHER) {
            const struct pair pair = {key_of(exact[n]), 0, some[n]};
            if (SUBGROUP_LANE > 0 || first + n >= count || pair_is_before(edge, pair))
                continue;
            const uint at = atomic_inc(kept_count);
            if (at < MOST_KEPT)
                kept[at] = pair;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return *kept_count;
}

/* The farthest of the chosen rows. They vouch for nothing if one of them is hidden. */
INLINE struct pair edge_of(local const uint *rows, local const struct pair *judged, uint wanted,
                           ulong row_count, struct filter filter, global const uchar *visible)
{
    struct pair edge = judged[0];
    for (uint n = 0; n < wanted; n++) {
        if (rows[n] >= row_count || (visible && !visible[filter.first_visible + rows[n]]))
            return NO_EDGE;
        if (pair_is_before(edge, judged[n]))
            edge = judged[n];
    }
    return edge;
}

INLINE float64 total_of(float64 key)
{
    if (SCREEN == SCREEN_DIRECT)
        return METRIC == EUCLIDEAN ? f64_mul(key, key) : key;
    return METRIC == EUCLIDEAN     ? f64_ldexp(f64_mul(key, key), -1)
           : METRIC == SQEUCLIDEAN ? f64_ldexp(key, -1)
                                   : key;
}

/* It writes the query's tally, and its answers unless that is over `room`, as it is if any value
 * is not finite. */
kernel GROUP_OF(GROUP) void settle_at_once(
    global const STORED(A) *restrict a, global const STORED(B) *restrict b, struct pair_of_sets p,
    global const floats *restrict best_two, global const float *restrict sizes,
    global const uint *status, struct screen s, ulong first_query, uint first, uint k,
    struct filter filter, global const uchar *restrict visible, uint room,
    global struct tally *restrict tallies, global long *restrict index,
    global STORED(OUT) *restrict distance)
{
    local float scores[GROUP == 1 ? RANKED_AT_ONCE : GROUP + 1];
    local uint words[LISTING_WORDS], kept_counts[2], rows[LISTED_AT_ONCE];
    local struct pair kept[MOST_KEPT];
    const uint id = get_local_id(0), query = first + get_group_id(0),
               wanted = k + filter.exclude_self;
    const uint places = s.segment_rows / LANES;
    const ulong i = first_query + query;
    const float2 size = vload2(s.first_query + query, sizes);
    float least;
    const float kth = choose_rows(best_two + query * s.segments * 2 * SEGMENT_VECTORS, s, wanted,
                                  scores, rows, &least);
    judge_rows(a, b, p, i, rows, wanted, NO_EDGE, kept, kept_counts);
    const struct pair edge = edge_of(rows, kept, wanted, p.b.count, filter, visible);
    const float loose = score_limit(kth, size, 0, status, s.columns, places),
                tight = edge_limit(total_of(edge.key), size, status, s.columns, places).y;
    const float limit = tight < loose ? tight : loose;

    const ulong end = status[STATUS_NOT_FINITE] || least > limit ? 0 : s.segments;
    const struct listing listing = {query, i, p.b.count, 0, end, (float2)(kth, limit),
                                    room,  0, rows};
    struct tally tally = list_candidates(best_two, s, listing, filter, visible, words);
    uint count = judge_rows(a, b, p, i, rows, tally.all <= room ? tally.all : 0, edge, kept,
                            kept_counts + 1);
    if (count > MOST_KEPT || status[STATUS_NOT_FINITE])
        tally.all = UINT_MAX, count = 0;
    if (id == 0)
        tallies[query] = tally;

    for (uint n = id; n < max(count, k); n += GROUP) {
        uint rank = n < count ? 0 : n;
        for (uint other = 0; n < count && other < count; other++)
            rank += pair_is_before(kept[other], kept[n]);
        if (rank < k)
            index[i * k + rank] = n < count ? (long)kept[n].row : -1;
        if (rank < k && distance)
            distance[i * k + rank] = F64_AS(OUT, KEY(n < count ? kept[n].key : F64(INFINITY)));
    }
}
