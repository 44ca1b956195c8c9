/* From a screen's best two scores of each group, to a list of the pairs that must be judged. A
 * work-group of GROUP takes one query, or one part of it. With no screen, every row is listed. */
#define LISTS_LOCALLY false
#include "kernels/search/candidates.h"

/* limits[query] = a score that `wanted` rows reach, and the most that one of the nearest can score.
 * The first `vectors` are folded into `buckets`, each lane of which vouches for one row, and the
 * wanted-th best of those is found a bit at a time. */
kernel GROUP_OF(GROUP) void limit_by_rank(global const floats *restrict best_two,
                                          global const float *restrict sizes,
                                          global const uint *status, struct screen s, ulong first,
                                          ulong wanted, uint vectors, uint buckets,
                                          global floats *restrict folded, global float2 *limits)
{
    local uint counts[32];
    const ulong query = first + get_group_id(0);
    best_two += query * s.segments * 2 * SEGMENT_VECTORS;
    folded += query * buckets;
    for (uint bucket = get_local_id(0); bucket < buckets; bucket += GROUP) {
        floats least = INFINITY;
#pragma unroll 8
        for (uint vector = bucket; vector < vectors; vector += buckets) {
            const floats best = best_two[best_at(vector)];
            least = best < least ? best : least;
        }
        folded[bucket] = least;
    }
    clear_words(counts, 32);
    uint bits = 0;
#pragma unroll 1
    for (int place = 31; place >= 0; place--) {
        const float guess = AS_SCORE(bits | 1U << place);
        WIDE(int, WIDTH) lanes = 0;
        for (uint bucket = get_local_id(0); bucket < buckets; bucket += GROUP)
            lanes += folded[bucket] < guess; /* which is -1 */
        uint below = 0;
        UNROLLED (lane, WIDTH)
            below -= LANE(int, lanes, lane);
        if (group_sum(below, counts + place) < wanted && guess == guess)
            bits |= 1U << place;
    }
    const float kth = AS_SCORE(bits);
    if (get_local_id(0) == 0)
        limits[query] = (float2)(kth, score_limit(kth, vload2(s.first_query + query, sizes), 0,
                                                  status, s.columns, s.segment_rows / LANES));
}

/* limits[query] = its edge_limit. A work-item takes a query. */
kernel void limit_by_radius(global const float *restrict sizes, global const uint *status,
                            struct screen s, ulong first, ulong end, float64 edge,
                            global float2 *limits)
{
    const ulong query = first + get_global_id(0);
    if (query < end)
        limits[query] = edge_limit(edge, vload2(s.first_query + query, sizes), status, s.columns,
                                   s.segment_rows / LANES);
}

/* With no `pairs`, it fills in each part's tally. With them, it lists the part's candidates from
 * offsets[part] - base on, in any order. */
kernel GROUP_OF(GROUP) void list_pairs(global const floats *restrict best_two,
                                       global const float2 *restrict limits,
                                       global const uint *status, struct screen s, struct slicing l,
                                       struct filter filter, global const uchar *restrict visible,
                                       global struct tally *tallies, global const ulong *offsets,
                                       ulong base, global struct pair *restrict pairs)
{
    local uint words[LISTING_WORDS];
    const uint part = l.first_part + get_group_id(0), query = part / l.slices;
    const ulong start = l.first_segment + part % l.slices * l.slice_segments;
    const ulong end = status[STATUS_NOT_FINITE] ? 0 : min(start + l.slice_segments, s.segments);
    const struct listing listing = {
        query,    l.first_query + query,
        l.rows,   start,
        end,      SCREEN == SCREEN_NONE ? (float2)INFINITY : limits[query],
        UINT_MAX, pairs ? pairs + (offsets[part] - base) : 0};
    const struct tally tally = list_candidates(best_two, s, listing, filter, visible, words);
    if (!pairs && get_local_id(0) == 0)
        tallies[part] = tally;
}
