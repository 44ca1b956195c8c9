/* The screen on tensor cores, which takes packed queries through segments and leaves the best two
 * scores of each group. */
#include "kernels/primitives/main_loop.h"
#include "kernels/search/search.h"

#pragma options LANES

kernel GROUP_OF(GROUP) void screen_tensor(global const uint4 *restrict queries,
                                          global const uint4 *restrict base,
                                          global const float *restrict row_biases,
                                          global float *restrict best_two, struct screen s)
{
    const uint slices = RESIDENT ? RESIDENT : s.padded_columns / SLICE_COLUMNS;
    const uint places = s.segment_rows / LANES;
    const struct schedule schedule = {s.queries, s.segment_count, s.segment_rows, slices, slices};
    base += BASE_VECTORS(s.first_row, slices);
    row_biases += s.first_row;
    DEFINE_MAIN_LOOP(w, base, row_biases, schedule);
    FOR_WORK_TILES (w) {
        main_loop_load(&w, queries + QUERY_VECTORS(s.first_query, slices));
        main_loop_begin(&w);
        float4 best[TILES], second[TILES];
        UNROLLED (m, TILES)
            best[m] = second[m] = INFINITY;
#pragma unroll 1
        for (uint place = 0; place < places; place += WIDTH) {
            float4 scores[WIDTH][TILES];
            main_loop_round(&w, 0, scores);
            UNROLLED (n, WIDTH)
                UNROLLED (m, TILES) {
                    const float4 score = WITH_PLACE(float, 4, scores[n][m], place + n, places - 1);
                    second[m] = fmin(second[m], fmax(best[m], score));
                    best[m] = fmin(best[m], score);
                }
        }
        UNROLLED (m, 2 * TILES) {
            const ulong query = w.at.first_query + m * 8 + WARP_LANE / 4;
            global float2 *pair = (global float2 *)best_two +
                                  (query * s.segments + s.first_score + w.at.segment) * LANES;
            if (query < s.queries) {
                pair[WARP_LANE % 4] = PAIR_OF(best, m);
                pair[LANES / 2 + WARP_LANE % 4] = PAIR_OF(second, m);
            }
        }
    }
}
