/* The screen from bytes on a CPU: score = |b|^2 / 2 - q.b, with the product in whole numbers. A
 * work-item takes BLOCK queries through one segment. It scores TOGETHER of them against a tile of
 * WIDTH vectors of rows at a time, and passes the whole block over the tile while that is in the
 * cache. */
#include "kernels/primitives/byte_dot.h"
#include "kernels/search/bytes.h"

#pragma options BLOCK LANES

#define WIDTH 4
#define TOGETHER (HAS_VECTOR_BYTE_DOT ? 6 : 1) /* as many sums as there are registers for */

/* Adds a tile's scores to the best two of `count` queries. The first time over a tile, `ahead` is
 * the next part of the base. */
INLINE void score_tile(int count, global const uint *restrict queries,
                       global const uint16 *restrict tile, global const uint16 *ahead,
                       global const float16 *restrict biases, ulong words, uint place, uint mask,
                       float16 *best, float16 *second)
{
    int16 sums[TOGETHER][WIDTH];
    UNROLLED (m, count)
        UNROLLED (n, WIDTH)
            sums[m][n] = (int)queries[m * QUERY_WORDS(words) + words + 1];
    for (ulong k = 0; k < words; k++) {
        UNROLLED (n, count > 1 ? 1 : WIDTH)
            PREFETCH(ahead + k * (count > 1 ? 1 : WIDTH) + n);
        UNROLLED (m, count)
            UNROLLED (n, WIDTH)
                sums[m][n] = add_byte_dots(sums[m][n], tile[k * WIDTH + n],
                                           queries[m * QUERY_WORDS(words) + k]);
    }
    UNROLLED (m, count)
        UNROLLED (n, WIDTH) {
            const float16 scale = as_float16(tile[words * WIDTH + n]) *
                                  as_float(queries[m * QUERY_WORDS(words) + words]);
            const float16 score = WITH_PLACE(
                float, LANES, fma(convert_float16(sums[m][n]), scale, biases[n]), place + n, mask);
            const float16 loser = best[m] > score ? best[m] : score;
            second[m] = second[m] < loser ? second[m] : loser;
            best[m] = best[m] < score ? best[m] : score;
        }
}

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
            score_tile(TOGETHER, queries + q * QUERY_WORDS(words), base,
                       base + pitch + q / TOGETHER % WIDTH * words, row_biases + place, words,
                       place, places - 1, best + q, second + q);
        for (; q < count; q++)
            score_tile(1, queries + q * QUERY_WORDS(words), base, base + AHEAD_BYTES / sizeof *base,
                       row_biases + place, words, place, places - 1, best + q, second + q);
    }
    for (int q = 0; q < count; q++) {
        global float16 *pair = best_two + ((first + q) * s.segments + s.first_score + segment) * 2;
        pair[0] = best[q];
        pair[1] = second[q];
    }
}
