/* The screen from bytes on a GPU: score = |b|^2 / 2 - q.b, with the product in whole numbers. A
 * work-item takes BLOCK queries through one group of rows, WIDTH rows at a time. The LANES groups
 * of a segment are neighbours, so together they read a tile 16 bytes each, in order. */
#include "kernels/primitives/byte_dot.h"
#include "kernels/search/bytes.h"

#pragma options BLOCK GROUP LANES

#define WIDTH 2

kernel GROUP_OF(GROUP) void screen_quantised(global const uint4 *restrict queries,
                                             global const uint4 *restrict base,
                                             global const float *restrict row_biases,
                                             global float *restrict best_two, struct screen s)
{
    const uint blocks = (s.queries + BLOCK - 1) / BLOCK, work_tile = get_global_id(0) / LANES;
    const uint segment = work_tile / blocks, first = work_tile % blocks * BLOCK;
    if (segment >= s.segment_count)
        return;
    const uint lane = get_global_id(0) % LANES, places = s.segment_rows / LANES;
    const uint runs = s.padded_columns / 16, query_pitch = QUERY_WORDS(4 * runs) / 4;
    const ulong first_place = s.first_row / LANES + (ulong)segment * places,
                pitch = TILE_WORDS(4 * runs, LANES) / 4;
    queries += (s.first_query + first) * query_pitch;
    base += first_place * pitch;
    row_biases += first_place * LANES + lane;

    float best[BLOCK], second[BLOCK];
    UNROLLED (m, BLOCK)
        best[m] = second[m] = INFINITY;
#pragma unroll 1
    for (uint place = 0; place < places; place += WIDTH, base += WIDTH * pitch) {
        int sums[BLOCK][WIDTH];
        UNROLLED (m, BLOCK)
            UNROLLED (n, WIDTH)
                sums[m][n] = queries[m * query_pitch + runs].y;
#pragma unroll BLOCK> 4 ? 2 : 4
        for (uint k = 0; k < runs; k++) {
            uint4 rows[WIDTH];
            UNROLLED (n, WIDTH)
                rows[n] = base[n * pitch + k * LANES + lane];
            UNROLLED (m, BLOCK) {
                const uint4 query = queries[m * query_pitch + k];
                UNROLLED (n, WIDTH)
                    UNROLLED (word, 4)
                        sums[m][n] = add_byte_dot(sums[m][n], LANE(uint, rows[n], word),
                                                  LANE(uint, query, word));
            }
        }
        UNROLLED (n, WIDTH) {
            const float row_scale = ((global const float *)(base + n * pitch + runs * LANES))[lane];
            const float bias = row_biases[(place + n) * LANES];
            UNROLLED (m, BLOCK) {
                const float scale = row_scale * as_float(queries[m * query_pitch + runs].x);
                const float score = WITH_PLACE(float, 1, fma((float)sums[m][n], scale, bias),
                                               place + n, places - 1);
                second[m] = fmin(second[m], fmax(best[m], score));
                best[m] = fmin(best[m], score);
            }
        }
    }
    UNROLLED (m, BLOCK) {
        global float *pair =
            best_two + ((first + m) * s.segments + s.first_score + segment) * 2 * LANES;
        if (first + m < s.queries) {
            pair[lane] = best[m];
            pair[LANES + lane] = second[m];
        }
    }
}
