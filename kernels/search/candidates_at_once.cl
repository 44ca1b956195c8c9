/* All the stages of settling by way of a list in one launch, for queries that have few candidates.
 * A work-group takes one query, a row of A. It writes the query's tally, and its answers unless
 * there are over `room` candidates. OUT is the tag of the distances. */
#include "kernels/primitives/exact.h"
#include "kernels/search/candidates.h"

#pragma options MOST_ROOM OUT

/* A score that `wanted` rows reach: each work-item's best vouches for one. */
INLINE float kth_score(global const floats *restrict best_two, uint vectors, uint wanted,
                       local float *bests)
{
    const uint id = get_local_id(0);
    floats least = INFINITY;
#pragma unroll 16
    for (uint vector = id; vector < vectors; vector += GROUP)
        least = fmin(least, best_two[best_at(vector)]);
    const float own = bests[id] = fmin(fmin(least.x, least.y), fmin(least.z, least.w));
    barrier(CLK_LOCAL_MEM_FENCE);
    uint rank = 0;
#pragma unroll 16
    for (uint other = 0; other < GROUP; other++)
        rank += bests[other] < own || (bests[other] == own && other < id);
    if (rank == wanted - 1)
        bests[GROUP] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    return bests[GROUP];
}

kernel GROUP_OF(GROUP) void settle_at_once(
    global const STORED(A) *restrict a, global const STORED(B) *restrict b, struct pair_of_sets p,
    global const floats *restrict best_two, global const float *restrict sizes,
    global const uint *status, struct screen s, ulong first_query, uint first, uint k,
    struct filter filter, global const uchar *restrict visible, global struct pair *pairs,
    uint room, global struct tally *restrict tallies, global long *restrict index,
    global STORED(OUT) *restrict distance)
{
    local float bests[GROUP + 1];
    local uint words[LISTING_WORDS];
    local struct pair judged[MOST_ROOM];
    const uint id = get_local_id(0), query = first + get_group_id(0);
    const uint vectors = s.segments * SEGMENT_VECTORS;
    const ulong i = first_query + query;
    const float kth =
        kth_score(best_two + (ulong)query * 2 * vectors, vectors, k + filter.exclude_self, bests);
    const float limit = score_limit(kth, vload2(s.first_query + query, sizes), 0, status, s.columns,
                                    s.segment_rows / LANES);
    const struct listing listing = {query,
                                    i,
                                    p.b.count,
                                    0,
                                    status[STATUS_NOT_FINITE] ? 0 : s.segments,
                                    (float2)(kth, limit),
                                    pairs + query * room,
                                    room};
    const struct tally tally = list_candidates(best_two, s, listing, filter, visible, words);
    const uint count = tally.all <= room ? tally.all : 0;
    if (id == 0)
        tallies[query] = tally;
    barrier(CLK_GLOBAL_MEM_FENCE);

    for (uint n = id / SUBGROUP; n < count; n += GROUP / SUBGROUP) {
        const ulong row = listing.pairs[n].row;
        float64 exact;
        exact_one(a, b, p, i, &row, &exact);
        if (SUBGROUP_LANE == 0)
            judged[n] = (struct pair){key_of(exact), query, row};
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint n = id; n < max(count, k); n += GROUP) {
        uint rank = n < count ? 0 : n;
        for (uint other = 0; n < count && other < count; other++)
            rank += pair_is_before(judged[other], judged[n]);
        if (rank < k)
            index[i * k + rank] = n < count ? (long)judged[n].row : -1;
        if (rank < k && distance)
            distance[i * k + rank] = F64_AS(OUT, KEY(n < count ? judged[n].key : F64(INFINITY)));
    }
}
