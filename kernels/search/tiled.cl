/* The screen as a product in float, on any GPU: score = |b|^2 / 2 - q.b. A group takes a block of
 * queries through one segment, TILE rows at a time. Both pass through local memory SLICE columns at
 * a time, while the next slice is on its way from global. A work-item has EACH of the queries, and
 * one of the LANES groups of rows. */
#include "kernels/search/search.h"

#pragma options EACH GROUP LANES SLICE TILE

#define PLACES (TILE / LANES) /* that a work-item has in a tile */
#define BLOCK (GROUP / LANES * EACH)
/* For a slice, each work-item loads four values of the base, and some load four of a query. */
#define LOADS_QUERY (id < BLOCK * SLICE / 4)

struct slice {
    float queries[SLICE][BLOCK + 4]; /* the 4 spreads a query's columns over the banks */
    float4 rows[SLICE][PLACES / 4][LANES];
};

kernel GROUP_OF(GROUP) void screen_tiled(global const float4 *restrict queries,
                                         global const float *restrict base,
                                         global const float *restrict row_biases,
                                         global float *restrict best_two, struct screen s)
{
    local struct slice slices[2];
    const uint id = get_local_id(0), down = id / 32 * 2 + id % 2, lane = id / 2 % LANES;
    const uint blocks = (s.queries + BLOCK - 1) / BLOCK, segment = get_group_id(0) / blocks;
    const uint first = get_group_id(0) % blocks * BLOCK, places = s.segment_rows / LANES;
    const uint pitch = s.padded_columns / 4;
    const ulong first_row = s.first_row + (ulong)segment * s.segment_rows;
    queries += (s.first_query + first + id / (SLICE / 4)) * pitch + id % (SLICE / 4);
    base += first_row * s.padded_columns + id / LANES * 4 * LANES + id % LANES;
    row_biases += first_row + lane;

    float4 next_query = 0, next_rows;
#define FETCH_SLICE(column)                                                                        \
    if (LOADS_QUERY)                                                                               \
        next_query = queries[(column) / 4];                                                        \
    UNROLLED (n, 4)                                                                                \
        LANE(float, next_rows, n) = base[n * LANES];                                               \
    base += TILE * SLICE;

    float best[EACH], second[EACH];
    UNROLLED (m, EACH)
        best[m] = second[m] = INFINITY;
    FETCH_SLICE(0)
    for (uint place = 0, side = 0; place < places; place += PLACES) {
        float totals[EACH][PLACES];
        UNROLLED (n, PLACES)
            UNROLLED (m, EACH)
                totals[m][n] = row_biases[(place + n) * LANES];
#pragma unroll 1
        for (uint end = SLICE; end <= s.padded_columns; end += SLICE, side ^= 1) {
            local struct slice *slice = slices + side;
            if (LOADS_QUERY)
                UNROLLED (c, 4)
                    slice->queries[id % (SLICE / 4) * 4 + c][id / (SLICE / 4)] =
                        LANE(float, next_query, c);
            slice->rows[id / (TILE / 4)][id / LANES % (PLACES / 4)][id % LANES] = next_rows;
            barrier(CLK_LOCAL_MEM_FENCE);
            if (end < s.padded_columns || place + PLACES < places) {
                FETCH_SLICE(end < s.padded_columns ? end : 0)
            }
            UNROLLED (k, SLICE) {
                float4 x[EACH / 4], y[PLACES / 4];
                UNROLLED (m, EACH / 4)
                    x[m] = ((local float4 *)slice->queries[k])[down * (EACH / 4) + m];
                UNROLLED (n, PLACES / 4)
                    y[n] = slice->rows[k][n][lane];
                UNROLLED (m, EACH)
                    UNROLLED (n, PLACES)
                        totals[m][n] = fma(LANE(float, x[m / 4], m % 4),
                                           LANE(float, y[n / 4], n % 4), totals[m][n]);
            }
        }
        UNROLLED (m, EACH)
            UNROLLED (n, PLACES) {
                const float score = WITH_PLACE(float, 1, totals[m][n], place + n, places - 1);
                second[m] = fmin(second[m], fmax(best[m], score));
                best[m] = fmin(best[m], score);
            }
    }
    UNROLLED (m, EACH) {
        const ulong query = first + down * EACH + m;
        global float *pair = best_two + (query * s.segments + s.first_score + segment) * 2 * LANES;
        if (query < s.queries) {
            pair[lane] = best[m];
            pair[LANES + lane] = second[m];
        }
    }
}
