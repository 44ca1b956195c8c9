/* Products of queries and base rows, both in halves, on NVIDIA's tensor cores. The host's half is
 * daemon/ops/primitives/main_loop.h.
 *
 * A warp takes TILES tiles of 16 queries through a segment of the base, WIDTH x 8 rows a round.
 * Lane (g, t) = (lane / 4, lane % 4) supplies columns 8t to 8t + 7 of each slice of 32, for queries
 * g and g + 8 of a tile. It gets their scores for rows 2t and 2t + 1 of each 8. With RESIDENT,
 * which counts slices, the queries stay in registers.
 *
 *     DEFINE_MAIN_LOOP(w, base, row_biases, schedule);
 *     FOR_WORK_TILES (w) {                         sets w.at
 *         main_loop_load(&w, packed_queries);      or main_loop_load_rows, or fill w.held
 *         main_loop_begin(&w);
 *         for (each round of the segment)
 *             main_loop_round(&w, query_biases, scores);  a row's bias + a query's + their product
 *     }
 *
 * A kernel includes main_loop_warps.h or main_loop_warpgroups.h, which implement this.
 * The second also multiplies bytes, 64 to a slice; then there are row biases and no query biases.
 * Every work-item of a group must go all the way through. `row_biases` and `query_biases` may be 0.
 */
#include "kernels/primitives/tile_scheduler.h"

/* Without the meeting, the compiler takes the whole loop for divergent and slows the products. */
#define FOR_WORK_TILES(w) for (; main_loop_next(&w); warp_meet())

struct main_loop;
INLINE void main_loop_hold(struct main_loop *w);

/* This lane's query m is packed row `row_of_m`, an expression of m. */
#define main_loop_load_rows(w, packed, row_of_m)                                                   \
    do {                                                                                           \
        UNROLLED (m, 2 * TILES)                                                                    \
            (w)->queries[m] = (packed) +                                                           \
                              (ulong)(row_of_m) / 8 * (w)->schedule.query_slices * WARP +          \
                              (row_of_m) % 8 * 4 + WARP_LANE % 4;                                  \
        main_loop_hold(w);                                                                         \
    } while (0)

#if HAS_SCALES
#define SLICE_STEP 4
#define QUERY_PLACE(first, slices) QUERY_VECTORS((first) + WARP_LANE / 4, slices) + WARP_LANE % 4
#else
#define SLICE_STEP WARP
#define QUERY_PLACE(first, slices) QUERY_VECTORS(first, slices) + WARP_LANE
#endif

#define main_loop_load(w, packed)                                                                  \
    do {                                                                                           \
        UNROLLED (m, 2 * TILES)                                                                    \
            (w)->queries[m] = (packed) + QUERY_PLACE((ulong)(w)->at.first_query + 8 * m,           \
                                                     (w)->schedule.query_slices);                  \
        main_loop_hold(w);                                                                         \
    } while (0)
