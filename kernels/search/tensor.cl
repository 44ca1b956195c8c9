/* The screen on NVIDIA's tensor cores. A warp takes TILES tiles of 16 queries through one segment,
 * WIDTH tiles of 8 base rows at a time. With RESIDENT the queries stay in registers.
 *
 * Lane (g, t) = (lane / 4, lane % 4) of an m16n8k16 product supplies row g of the base and rows g
 * and g + 8 of the queries, and gets those queries' scores for base rows 2t and 2t + 1. Which
 * columns a lane supplies does not matter, so long as both sides agree; so each just takes 8 in a
 * row. */
#include "kernels/search/search.h"

#define LANES 8
#define SLICES (RESIDENT ? RESIDENT : s.padded_columns / 32)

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

kernel GROUP_OF(GROUP) void screen_tensor(global const uint4 *restrict queries,
                                          global const uint4 *restrict base,
                                          global const float *restrict starts,
                                          global float *restrict marks, struct screen s)
{
    const uint lane = get_local_id(0) % 32, warp = get_global_id(0) / 32;
    const uint warps_across = (s.queries + 16 * TILES - 1) / (16 * TILES);
    const uint segment = warp / warps_across, first = warp % warps_across * 16 * TILES;
    if (segment >= s.segment_count)
        return;
    const uint places = s.segment_rows / LANES, mask = places - 1;
    queries += (s.first_query + first) / 8 * SLICES * 32 + lane;
    base += (ulong)segment * places * SLICES * 32 + lane;
    starts += (ulong)segment * s.segment_rows + lane % 4 * 2;
#define QUERY(tile, slice) queries[((tile) * SLICES + (slice)) * 32]
#define BASE(tile, slice) base[((tile) * SLICES + (slice)) * 32]

    float4 best[TILES], second[TILES];
    UNROLLED (m, TILES)
        best[m] = second[m] = INFINITY;
#if RESIDENT
    /* Each part of the base is loaded a whole round before it is needed. */
    uint4 held[2 * TILES][RESIDENT], next[WIDTH][RESIDENT];
    UNROLLED (slice, RESIDENT) {
        UNROLLED (m, 2 * TILES)
            held[m][slice] = QUERY(m, slice);
        UNROLLED (n, WIDTH)
            next[n][slice] = BASE(n, slice);
    }
#endif
    float2 start[WIDTH];
    UNROLLED (n, WIDTH)
        start[n] = FETCH_ALIGNED(float, 2, starts + n * 8);

    for (uint place = 0; place < places; place += WIDTH) {
        float4 scores[WIDTH][TILES];
        starts += WIDTH * 8;
        UNROLLED (n, WIDTH) {
            UNROLLED (m, TILES)
                scores[n][m] = start[n].xyxy;
            start[n] = FETCH_ALIGNED(float, 2, starts + n * 8);
        }
#if RESIDENT
        UNROLLED (slice, RESIDENT)
            UNROLLED (n, WIDTH) {
                UNROLLED (m, TILES)
                    scores[n][m] = add_slice(held[2 * m][slice], held[2 * m + 1][slice],
                                             next[n][slice], scores[n][m]);
                next[n][slice] = BASE(WIDTH + n, slice);
            }
#else
#pragma unroll 2
        for (uint slice = 0; slice < SLICES; slice++)
            UNROLLED (n, WIDTH)
                UNROLLED (m, TILES)
                    scores[n][m] = add_slice(QUERY(2 * m, slice), QUERY(2 * m + 1, slice),
                                             BASE(n, slice), scores[n][m]);
#endif
        base += WIDTH * SLICES * 32;
        UNROLLED (n, WIDTH)
            UNROLLED (m, TILES) {
                const float4 score = WITH_PLACE(float, 4, scores[n][m], place + n, mask);
                second[m] = fmin(second[m], fmax(best[m], score));
                best[m] = fmin(best[m], score);
            }
    }

    UNROLLED (m, 2 * TILES) {
        const ulong query = first + m * 8 + lane / 4;
        global float2 *mark =
            (global float2 *)marks + (query * s.segments + s.first_segment + segment) * LANES;
        if (query < s.queries) {
            mark[lane % 4] = m % 2 ? best[m / 2].hi : best[m / 2].lo;
            mark[LANES / 2 + lane % 4] = m % 2 ? second[m / 2].hi : second[m / 2].lo;
        }
    }
}
