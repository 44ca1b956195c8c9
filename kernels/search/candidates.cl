/* From a screen's best two scores of each group, to a list of the pairs that must be judged. A
 * work-group of GROUP takes one query, or one part of it, and reads the scores in vectors. With no
 * screen, every row is listed. */
#include "kernels/primitives/pair.h"
#include "kernels/search/bound.h"

#pragma options GROUP LANES

#if GROUP > 1
#define WIDTH 4
#else
#define WIDTH LANES
#endif
typedef WIDE(float, WIDTH) floats;
#define SEGMENT_VECTORS (LANES / WIDTH)

INLINE ulong best_at(ulong vector)
{
    return vector / SEGMENT_VECTORS * 2 * SEGMENT_VECTORS + vector % SEGMENT_VECTORS;
}

/* Adds up a value of each work-item, by way of a word that is 0. */
INLINE uint group_sum(uint value, local uint *word)
{
    if (GROUP == 1)
        return value;
    if (value)
        atomic_add(word, value);
    barrier(CLK_LOCAL_MEM_FENCE);
    return *word;
}

INLINE void clear_words(local uint *words, uint count)
{
    if (GROUP == 1)
        return;
    if (get_local_id(0) < count)
        words[get_local_id(0)] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
}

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

/* limits[query] = the score of a row on the edge, and the most that one within can score. `edge` is
 * what that row adds up to: directly, or as half its squared distance, or as minus the product. A
 * work-item takes a query. */
kernel void limit_by_radius(global const float *restrict sizes, global const uint *status,
                            struct screen s, ulong first, ulong end, double edge,
                            global float2 *limits)
{
    const ulong query = first + get_global_id(0);
    if (query >= end)
        return;
    const uint places = s.segment_rows / LANES;
    const float gamma = GAMMA((float)s.columns, places);
    float score = edge, limit = DIRECT_LIMIT(score, gamma, (float)s.columns + places);
    if (SCREEN != SCREEN_DIRECT) {
        const float2 size = vload2(s.first_query + query, sizes);
        const float scaled = ldexp(edge, 2 * scale_exponent(status[STATUS_EXTENT]));
        const float square = METRIC == DOT ? 0 : size.x * size.x,
                    unseen = unseen_length(status, s.columns);
        score = scaled - square / 2;
        limit = score + score_error(size, 0, status, s.columns, gamma) +
                gamma * (fabs(scaled) + square) + (size.x + unseen) * unseen;
    }
    limits[query] = (float2)(score, has_no_bound(status, gamma) ? INFINITY : limit);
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
    local uint words[4];
    const uint part = l.first_part + get_group_id(0), query = part / l.slices;
    const ulong start = l.first_segment + part % l.slices * l.slice_segments;
    const ulong end = status[STATUS_NOT_FINITE] ? 0 : min(start + l.slice_segments, s.segments);
    const float2 limit = SCREEN == SCREEN_NONE ? (float2)INFINITY : limits[query];
    const ulong table = query * s.segments * 2 * SEGMENT_VECTORS,
                at = pairs ? offsets[part] - base : 0;
    struct tally tally = {0};
    clear_words(words, 4);
    for (ulong vector = start * SEGMENT_VECTORS + get_local_id(0); vector < end * SEGMENT_VECTORS;
         vector += GROUP) {
        const floats best = SCREEN == SCREEN_NONE ? (floats)0 : best_two[table + best_at(vector)];
        if (all(best > limit.y))
            continue;
        const floats second =
            SCREEN == SCREEN_NONE ? (floats)0 : best_two[table + best_at(vector) + SEGMENT_VECTORS];
        const ulong first_row = vector / SEGMENT_VECTORS * s.segment_rows;
#pragma unroll 1
        for (int lane = 0; lane < WIDTH; lane++) {
            const float score = LANE(float, best, lane);
            if (score > limit.y)
                continue;
            /* A score of 0 with a place is a denormal, and some devices flush the place away. */
            const bool is_crowded =
                !(LANE(float, second, lane) > limit.y) || as_uint(score) << 1 == 0;
            const uint place = is_crowded ? 0 : as_uint(score) & (s.segment_rows / LANES - 1);
            ulong row = first_row + place * LANES + vector % SEGMENT_VECTORS * WIDTH + lane;
            const ulong stop = min(is_crowded ? first_row + s.segment_rows : row + 1, l.rows);
            const uint before = tally.all;
            for (; row < stop; row += LANES) {
                if (!may_find(filter, visible, l.first_query + query, row))
                    continue;
                if (pairs)
                    pairs[at + (GROUP > 1 ? atomic_inc(words + 3) : tally.all)] =
                        (struct pair){0, query, row};
                tally.all++;
            }
            tally.crowded += is_crowded ? tally.all - before : 0;
            tally.doubtful += score > limit.x ? tally.all - before : 0;
        }
    }
    tally.all = group_sum(tally.all, words);
    tally.crowded = group_sum(tally.crowded, words + 1);
    tally.doubtful = group_sum(tally.doubtful, words + 2);
    if (!pairs && get_local_id(0) == 0)
        tallies[part] = tally;
}
