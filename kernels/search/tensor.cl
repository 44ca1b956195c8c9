/* The screen on tensor cores, which takes packed queries through segments and leaves marks. */
#include "kernels/search/search.h"
#include "kernels/tensor/sweep.h"

#define LANES 8

kernel GROUP_OF(GROUP) void screen_tensor(global const uint4 *restrict queries,
                                          global const uint4 *restrict base,
                                          global const float *restrict starts,
                                          global float *restrict marks, struct screen s)
{
    const uint slices = RESIDENT ? RESIDENT : s.padded_columns / 32;
    const uint places = s.segment_rows / LANES;
    const struct tour tour = {s.queries, s.segment_count, s.segment_rows, slices, slices};
    DEFINE_SWEEP(w, base, starts, tour);
    FOR_STOPS (w) {
        sweep_load(&w, queries + s.first_query / 8 * slices * WARP);
        sweep_begin(&w);
        float4 best[TILES], second[TILES];
        UNROLLED (m, TILES)
            best[m] = second[m] = INFINITY;
#pragma unroll 1
        for (uint place = 0; place < places; place += WIDTH) {
            float4 scores[WIDTH][TILES];
            sweep_round(&w, 0, scores);
            UNROLLED (n, WIDTH)
                UNROLLED (m, TILES) {
                    const float4 score = WITH_PLACE(float, 4, scores[n][m], place + n, places - 1);
                    second[m] = fmin(second[m], fmax(best[m], score));
                    best[m] = fmin(best[m], score);
                }
        }
        UNROLLED (m, 2 * TILES) {
            const ulong query = w.at.first_query + m * 8 + WARP_LANE / 4;
            global float2 *mark = (global float2 *)marks +
                                  (query * s.segments + s.first_segment + w.at.segment) * LANES;
            if (query < s.queries) {
                mark[WARP_LANE % 4] = PAIR_OF(best, m);
                mark[LANES / 2 + WARP_LANE % 4] = PAIR_OF(second, m);
            }
        }
    }
}
