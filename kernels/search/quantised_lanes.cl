/* The screen from bytes on a CPU: score = |b|^2 / 2 - q.b, with the product in whole numbers. A
 * work-item takes BLOCK queries through one segment. It scores TOGETHER of them against a tile of
 * WIDTH vectors of rows at a time, and passes the whole block over the tile while that is in the
 * cache. */
#include "kernels/primitives/byte_dot.h"
#include "kernels/search/bytes.h"

#pragma options BLOCK LANES

#define WIDTH 4
#define TOGETHER (HAS_VNNI ? 6 : HAS_AVX2 ? 4 : 1)

/* A loop is unrolled before it is inlined, so its bounds are constants. */
#define FOR_SUMS(m, n)                                                                             \
    UNROLLED (m, TOGETHER)                                                                         \
        UNROLLED (n, WIDTH)                                                                        \
            if (m < count && n < across)

/* Adds the scores of `across` vectors of a tile to the best two of `count` queries. On the way it
 * fetches `fetched` vectors for each word, from `ahead` on. */
INLINE void score_vectors(int count, int across, int fetched, global const uint *restrict queries,
                          global const uint16 *restrict tile, global const uint16 *ahead,
                          global const float16 *restrict biases, ulong words, uint place, uint mask,
                          float16 *best, float16 *second)
{
    int16 sums[TOGETHER][WIDTH];
    FOR_SUMS (m, n)
        sums[m][n] = (int)queries[m * QUERY_WORDS(words) + words + 1];
    for (ulong k = 0; k < words; k++) {
        UNROLLED (n, WIDTH)
            if (n < fetched)
                PREFETCH(ahead + k * fetched + n);
        FOR_SUMS (m, n)
            sums[m][n] =
                add_byte_dots(sums[m][n], tile[k * WIDTH + n], queries[m * QUERY_WORDS(words) + k]);
    }
    FOR_SUMS (m, n) {
        const float16 scale =
            as_float16(tile[words * WIDTH + n]) * as_float(queries[m * QUERY_WORDS(words) + words]);
        const float16 score = WITH_PLACE(
            float, LANES, fma(convert_float16(sums[m][n]), scale, biases[n]), place + n, mask);
        const float16 loser = best[m] > score ? best[m] : score;
        second[m] = second[m] < loser ? second[m] : loser;
        best[m] = best[m] < score ? best[m] : score;
    }
}

#define ACROSS (HAS_VNNI ? WIDTH : 1) /* as there are registers for */

kernel GROUP_OF(1) void screen_quantised_lanes(global const uint *restrict queries,
                                               global const uint16 *restrict base,
                                               global const float16 *restrict row_biases,
                                               global float16 *restrict best_two, struct screen s)
{
    const uint blocks = (s.queries + BLOCK - 1) / BLOCK;
    const uint segment = get_global_id(0) / blocks, first = get_global_id(0) % blocks * BLOCK;
    const uint places = s.segment_rows / LANES, words = s.padded_columns / 4;
    const int count = min((ulong)BLOCK, s.queries - first);
    const ulong first_place = s.first_row / LANES + (ulong)segment * places,
                pitch = TILE_WORDS(words, WIDTH);
    queries += (s.first_query + first) * QUERY_WORDS(words);
    base += first_place / WIDTH * pitch;
    row_biases += first_place;

    float16 best[BLOCK], second[BLOCK];
    for (int q = 0; q < count; q++)
        best[q] = second[q] = INFINITY;
    for (uint place = 0; place < places; place += WIDTH, base += pitch) {
        int q = 0;
        /* Each pass fetches a quarter of the next tile. */
        for (; TOGETHER > 1 && q + TOGETHER <= count; q += TOGETHER)
            for (int n = 0; n < WIDTH; n += ACROSS)
                score_vectors(TOGETHER, ACROSS, 1, queries + q * QUERY_WORDS(words), base + n,
                              base + pitch + q / TOGETHER % WIDTH * words, row_biases + place + n,
                              words, place + n, places - 1, best + q, second + q);
        for (; q < count; q++)
            score_vectors(1, WIDTH, WIDTH, queries + q * QUERY_WORDS(words), base,
                          base + AHEAD_BYTES / sizeof *base, row_biases + place, words, place,
                          places - 1, best + q, second + q);
    }
    for (int q = 0; q < count; q++) {
        global float16 *pair = best_two + ((first + q) * s.segments + s.first_score + segment) * 2;
        pair[0] = best[q];
        pair[1] = second[q];
    }
}
