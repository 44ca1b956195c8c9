/* The screen in ordinary registers, for product.cl and direct.cl, which say how a pair is scored. A
 * work-item takes BLOCK queries through one segment. It scores TOGETHER of them against WIDTH tiles
 * of LANES base rows at a time, and passes the whole block over those tiles while they are in the
 * first-level cache. With FEW_COLUMNS, the queries stay in registers. */
#include "kernels/search/search.h"

#pragma options BLOCK FEW_COLUMNS GROUP LANES SCREEN TOGETHER

typedef WIDE(SCORE, LANES) vector;
typedef WIDE(float, LANES) floats;

/* As many sums as there are registers for. */
#if VECTOR_REGISTERS == 32
#define WIDTH (sizeof(SCORE) == 4 ? 4 : 2)
#else
#define WIDTH 1
#endif

/* Each of these is one instruction on its kind of device. */
#define LESSER(a, b) (GPU ? fmin(a, b) : (a) < (b) ? (a) : (b))
#define GREATER(a, b) (GPU ? fmax(a, b) : (a) > (b) ? (a) : (b))

kernel GROUP_OF(GROUP) void screen_registers(global const SCORE *restrict queries,
                                             global const vector *restrict base,
                                             global const floats *restrict row_biases,
                                             global floats *restrict best_two, struct screen s)
{
    const uint blocks = (s.queries + BLOCK - 1) / BLOCK;
    const uint segment = get_global_id(0) / blocks, first = get_global_id(0) % blocks * BLOCK;
    if (segment >= s.segment_count)
        return;
    const uint places = s.segment_rows / LANES, mask = places - 1;
    const int count = BLOCK == TOGETHER ? BLOCK : min((ulong)BLOCK, s.queries - first);
    const ulong pitch = s.padded_columns;
    queries += (s.first_query + first) * pitch;
    const ulong first_place = s.first_row / LANES + (ulong)segment * places;
    base += first_place * pitch;
    row_biases += first_place;

    floats best[BLOCK], second[BLOCK];
    for (int q = 0; q < BLOCK; q++)
        best[q] = second[q] = INFINITY;
    for (uint place = 0; place < places; place += WIDTH, base += WIDTH * pitch)
        for (int q = 0; q < count; q += TOGETHER) {
            vector totals[TOGETHER][WIDTH];
            UNROLLED (m, TOGETHER)
                UNROLLED (n, WIDTH)
                    totals[m][n] = CONVERT(SCORE, LANES)(row_biases[place + n]);
            for (ulong k = 0; k < (FEW_COLUMNS ? FEW_COLUMNS : s.columns); k++)
                UNROLLED (m, TOGETHER) {
                    const vector x = queries[(q + m) * pitch + k];
                    UNROLLED (n, WIDTH)
                        totals[m][n] = STEP(totals[m][n], x, base[n * pitch + k]);
                }
            UNROLLED (m, TOGETHER)
                UNROLLED (n, WIDTH) {
                    floats score = CONVERT(float, LANES)(totals[m][n]);
                    if (SCREEN == SCREEN_DIRECT) /* infinity has no room for a place */
                        score = LESSER(score, (floats)FAR);
                    score = WITH_PLACE(float, LANES, score, place + n, mask);
                    const floats loser = GREATER(best[q + m], score);
                    second[q + m] = LESSER(second[q + m], loser);
                    best[q + m] = LESSER(best[q + m], score);
                }
        }

    for (int q = 0; q < BLOCK && first + q < s.queries; q++) {
        global floats *pair = best_two + ((first + q) * s.segments + s.first_score + segment) * 2;
        pair[0] = best[q];
        pair[1] = second[q];
    }
}
