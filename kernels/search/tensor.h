/* Scores on NVIDIA's tensor cores. A warp takes TILES tiles of 16 queries through a segment of the
 * base, WIDTH tiles of 8 rows a round. With RESIDENT, which counts slices of 32 columns, the
 * queries stay in registers.
 *
 * Lane (g, t) = (lane / 4, lane % 4) of an m16n8k16 product supplies row g of the base and rows g
 * and g + 8 of the queries, and gets those queries' scores for base rows 2t and 2t + 1. Which
 * columns a lane supplies does not matter, so long as both sides agree; so each just takes 8 in a
 * row. */
#include "kernels/search/search.h"

#define LANES 8
#define WARP_QUERIES (16 * TILES)
#define WARP_LANE ((uint)get_local_id(0) % 32)
#define PACKED(rows, slices, tile, slice) (rows)[((tile) * (slices) + (slice)) * 32]

/* Of a lane's four values for a tile, the two for its query m. */
#define PAIR_OF(tiles, m) ((m) % 2 ? (tiles)[(m) / 2].hi : (tiles)[(m) / 2].lo)

struct sweep {
    global const uint4 *queries, *base; /* packed, at this lane's place */
    global const float *starts;
    uint slices;
    /* Each part of the base is loaded a whole round before it is needed. */
    uint4 held[2 * TILES][RESIDENT + !RESIDENT], next[WIDTH][RESIDENT + !RESIDENT];
    float2 start[WIDTH];
};

INLINE float4 multiply_add(uint2 upper, uint2 lower, uint2 base, float4 c)
{
    float4 d;
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7},"
        "{%8, %9}, {%10, %11, %12, %13};"
        : "=f"(d.x), "=f"(d.y), "=f"(d.z), "=f"(d.w)
        : "r"(upper.x), "r"(lower.x), "r"(upper.y), "r"(lower.y), "r"(base.x), "r"(base.y),
          "f"(c.x), "f"(c.y), "f"(c.z), "f"(c.w));
    return d;
}

INLINE float4 add_slice(uint4 upper, uint4 lower, uint4 base, float4 scores)
{
    return multiply_add(upper.hi, lower.hi, base.hi,
                        multiply_add(upper.lo, lower.lo, base.lo, scores));
}

/* The caller has set `held`, or without RESIDENT `queries` and `slices`. */
INLINE void sweep_begin(struct sweep *w, global const uint4 *base, global const float *starts)
{
    w->base = base + WARP_LANE;
    w->starts = starts + WARP_LANE % 4 * 2;
    UNROLLED (n, WIDTH) {
        w->start[n] = FETCH_ALIGNED(float, 2, w->starts + n * 8);
        UNROLLED (slice, RESIDENT)
            w->next[n][slice] = PACKED(w->base, RESIDENT, n, slice);
    }
}

INLINE void sweep_round(struct sweep *w, float4 scores[WIDTH][TILES])
{
    w->starts += WIDTH * 8;
    UNROLLED (n, WIDTH) {
        UNROLLED (m, TILES)
            scores[n][m] = w->start[n].xyxy;
        w->start[n] = FETCH_ALIGNED(float, 2, w->starts + n * 8);
    }
#if RESIDENT
    w->base += WIDTH * RESIDENT * 32;
    UNROLLED (slice, RESIDENT)
        UNROLLED (n, WIDTH) {
            UNROLLED (m, TILES)
                scores[n][m] = add_slice(w->held[2 * m][slice], w->held[2 * m + 1][slice],
                                         w->next[n][slice], scores[n][m]);
            w->next[n][slice] = PACKED(w->base, RESIDENT, n, slice);
        }
#else
#pragma unroll 2
    for (uint slice = 0; slice < w->slices; slice++)
        UNROLLED (n, WIDTH)
            UNROLLED (m, TILES)
                scores[n][m] = add_slice(PACKED(w->queries, w->slices, 2 * m, slice),
                                         PACKED(w->queries, w->slices, 2 * m + 1, slice),
                                         PACKED(w->base, w->slices, n, slice), scores[n][m]);
    w->base += WIDTH * w->slices * 32;
#endif
}

/* Sweeps `places` tiles of the base, and finds each of the lane's groups' marks. */
INLINE void sweep_marks(struct sweep *w, uint places, uint mask, float4 *best, float4 *second)
{
    UNROLLED (m, TILES)
        best[m] = second[m] = INFINITY;
#pragma unroll 1
    for (uint place = 0; place < places; place += WIDTH) {
        float4 scores[WIDTH][TILES];
        sweep_round(w, scores);
        UNROLLED (n, WIDTH)
            UNROLLED (m, TILES) {
                const float4 score = WITH_PLACE(float, 4, scores[n][m], place + n, mask);
                second[m] = fmin(second[m], fmax(best[m], score));
                best[m] = fmin(best[m], score);
            }
    }
}
