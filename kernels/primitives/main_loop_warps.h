/* The main loop, by lone warps, with mma.sync. Each takes one work tile, and loads the base for
 * itself. The base is packed as queries are. */
#include "kernels/primitives/main_loop.h"

#pragma options RESIDENT WIDTH

struct main_loop {
    struct work_tile at;
    struct schedule schedule;
    bool is_over;
    global const uint4 *queries[2 * TILES], *base; /* packed, at this lane's place */
    global const float *row_biases;
    /* Each part of the base is loaded a whole round before it is needed. */
    uint4 held[2 * TILES][RESIDENT + !RESIDENT], next[WIDTH][RESIDENT + !RESIDENT];
    float2 bias[WIDTH];
};

#define DEFINE_MAIN_LOOP(w, rows, their_biases, its_schedule)                                      \
    struct main_loop w = {.schedule = its_schedule, .base = rows, .row_biases = their_biases}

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

/* Which columns a lane supplies does not matter, so long as both sides agree. */
INLINE float4 add_slice(uint4 upper, uint4 lower, uint4 base, float4 scores)
{
    return multiply_add(upper.hi, lower.hi, base.hi,
                        multiply_add(upper.lo, lower.lo, base.lo, scores));
}

INLINE bool main_loop_next(struct main_loop *w)
{
    const uint warp = get_global_id(0) / WARP;
    const uint across = (w->schedule.queries + WARP_QUERIES - 1) / WARP_QUERIES;
    if (w->is_over || warp >= across * w->schedule.segments)
        return false;
    w->at = (struct work_tile){warp % across * WARP_QUERIES, warp / across};
    w->is_over = true;
    return true;
}

INLINE void main_loop_hold(struct main_loop *w)
{
    UNROLLED (m, 2 * TILES)
        UNROLLED (slice, RESIDENT)
            w->held[m][slice] = w->queries[m][slice * WARP];
}

INLINE void main_loop_begin(struct main_loop *w)
{
    const ulong first_row = (ulong)w->at.segment * w->schedule.segment_rows;
    w->base += first_row / 8 * w->schedule.slices * WARP + WARP_LANE;
    w->row_biases += first_row + WARP_LANE % 4 * 2;
    UNROLLED (n, WIDTH) {
        w->bias[n] = FETCH_ALIGNED(float, 2, w->row_biases + n * 8);
        UNROLLED (slice, RESIDENT)
            w->next[n][slice] = PACKED(w->base, RESIDENT, n, slice);
    }
}

INLINE void main_loop_round(struct main_loop *w, const float *query_biases,
                            float4 scores[WIDTH][TILES])
{
    w->row_biases += WIDTH * 8;
    UNROLLED (n, WIDTH) {
        UNROLLED (m, TILES)
            scores[n][m] = first_scores(w->bias[n], query_biases, m);
        w->bias[n] = FETCH_ALIGNED(float, 2, w->row_biases + n * 8);
    }
#if RESIDENT
    w->base += WIDTH * RESIDENT * WARP;
    UNROLLED (slice, RESIDENT)
        UNROLLED (n, WIDTH) {
            UNROLLED (m, TILES)
                scores[n][m] = add_slice(w->held[2 * m][slice], w->held[2 * m + 1][slice],
                                         w->next[n][slice], scores[n][m]);
            w->next[n][slice] = PACKED(w->base, RESIDENT, n, slice);
        }
#else
    const uint slices = w->schedule.slices;
#pragma unroll 2
    for (uint slice = 0; slice < slices; slice++)
        UNROLLED (n, WIDTH)
            UNROLLED (m, TILES)
                scores[n][m] =
                    add_slice(w->queries[2 * m][slice * WARP], w->queries[2 * m + 1][slice * WARP],
                              PACKED(w->base, slices, n, slice), scores[n][m]);
    w->base += WIDTH * slices * WARP;
#endif
}
