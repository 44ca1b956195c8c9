/* Reading a screen's best two scores of each group of rows, in vectors, by a work-group of GROUP.
 * The file that includes this says whether it LISTS_LOCALLY. */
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
    for (uint word = get_local_id(0); word < count; word += GROUP)
        words[word] = 0;
    if (GROUP > 1)
        barrier(CLK_LOCAL_MEM_FENCE);
}

struct listing {
    uint query; /* in the chunk */
    ulong query_row, rows;
    ulong start, end; /* segments */
    float2 limit;     /* as limit_by_rank gives it */
    uint room;        /* a tally of more may be short of the truth */
    global struct pair *pairs;
    local uint *local_rows; /* instead, if it LISTS_LOCALLY */
};

#define LISTING_WORDS 4
#define AT_ONCE 8

/* A work-item's next vector that may have a candidate. A GPU needs several loads in flight. */
INLINE ulong skip_far(global const floats *restrict best_two, ulong vector, ulong end, float limit)
{
    while (GROUP > 1 && SCREEN != SCREEN_NONE && vector + AT_ONCE * GROUP < end) {
        uint far = AT_ONCE;
        UNROLLED (n, AT_ONCE)
            far = all(best_two[best_at(vector + n * GROUP)] > limit) ? far : min(far, (uint)n);
        vector += far * GROUP;
        if (far < AT_ONCE)
            break;
    }
    return vector;
}

/* Counts one query's candidates, and lists them if there is somewhere to, in any order. */
INLINE struct tally list_candidates(global const floats *restrict best_two, struct screen s,
                                    struct listing l, struct filter filter,
                                    global const uchar *restrict visible, local uint *words)
{
    const ulong table = l.query * s.segments * 2 * SEGMENT_VECTORS;
    struct tally tally = {0};
    clear_words(words, LISTING_WORDS);
    for (ulong vector = l.start * SEGMENT_VECTORS + get_local_id(0);
         vector < l.end * SEGMENT_VECTORS; vector += GROUP) {
        vector = skip_far(best_two + table, vector, l.end * SEGMENT_VECTORS, l.limit.y);
        const floats best = SCREEN == SCREEN_NONE ? (floats)0 : best_two[table + best_at(vector)];
        if (all(best > l.limit.y))
            continue;
        const floats second =
            SCREEN == SCREEN_NONE ? (floats)0 : best_two[table + best_at(vector) + SEGMENT_VECTORS];
        const ulong first_row = vector / SEGMENT_VECTORS * s.segment_rows;
#pragma unroll 1
        for (int lane = 0; lane < WIDTH; lane++) {
            const float score = LANE(float, best, lane);
            if (score > l.limit.y)
                continue;
            /* A score of 0 with a place is a denormal, and some devices flush the place away. */
            const bool is_crowded =
                !(LANE(float, second, lane) > l.limit.y) || as_uint(score) << 1 == 0;
            const uint place = is_crowded ? 0 : as_uint(score) & (s.segment_rows / LANES - 1);
            ulong row = first_row + place * LANES + vector % SEGMENT_VECTORS * WIDTH + lane;
            const ulong stop = min(is_crowded ? first_row + s.segment_rows : row + 1, l.rows);
            const uint before = tally.all;
            for (; row < stop; row += LANES) {
                if (!may_find(filter, visible, l.query_row, row))
                    continue;
                const uint at =
                    GROUP > 1 && (LISTS_LOCALLY || l.pairs) ? atomic_inc(words + 3) : tally.all;
                tally.all++;
                if (at >= l.room)
                    break;
                if (LISTS_LOCALLY)
                    l.local_rows[at] = row;
                else if (l.pairs)
                    l.pairs[at] = (struct pair){F64(0), l.query, row};
            }
            tally.crowded += is_crowded ? tally.all - before : 0;
            tally.doubtful += score > l.limit.x ? tally.all - before : 0;
        }
    }
    tally.all = group_sum(tally.all, words);
    tally.crowded = group_sum(tally.crowded, words + 1);
    tally.doubtful = group_sum(tally.doubtful, words + 2);
    return tally;
}
