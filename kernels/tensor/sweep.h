/* Products of queries and base rows, both in halves, on NVIDIA's tensor cores. The host's half is
 * daemon/ops/sweep.h.
 *
 * A warp takes TILES tiles of 16 queries through a segment of the base, WIDTH x 8 rows a round.
 * Lane (g, t) = (lane / 4, lane % 4) supplies columns 8t to 8t + 7 of each slice of 32, for queries
 * g and g + 8 of a tile. It gets their scores for rows 2t and 2t + 1 of each 8. With RESIDENT,
 * which counts slices, the queries stay in registers.
 *
 *     DEFINE_SWEEP(w, base, starts, tour);
 *     FOR_STOPS (w) {                          sets w.at
 *         sweep_load(&w, packed_queries);      or fill w.held yourself
 *         sweep_begin(&w);
 *         for (each round of the segment)
 *             sweep_round(&w, lifts, scores);  a row's start + a query's lift + their product
 *     }
 *
 * Every work-item of a group must go all the way through. `starts` and `lifts` may be 0. */
#include "kernels/tensor/tour.h"

/* Without the meeting, the compiler takes the whole loop for divergent and slows the products. */
#define FOR_STOPS(w) for (; sweep_next(&w); warp_meet())

#if IN_WARPGROUPS
#include "kernels/tensor/warpgroups.h"
#else
#include "kernels/tensor/warps.h"
#endif
