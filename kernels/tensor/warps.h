/* A sweep by lone warps, with mma.sync. Each makes one stop, and loads the base for itself. The
 * base is packed as queries are. */
#include "kernels/tensor/tour.h"

struct sweep {
    struct stop at;
    struct tour tour;
    bool is_over;
    global const uint4 *queries, *base; /* packed, at this lane's place */
    global const float *starts;
    /* Each part of the base is loaded a whole round before it is needed. */
    uint4 held[2 * TILES][RESIDENT + !RESIDENT], next[WIDTH][RESIDENT + !RESIDENT];
    float2 start[WIDTH];
};

#define DEFINE_SWEEP(w, rows, their_starts, the_tour)                                              \
    struct sweep w = {.tour = the_tour, .base = rows, .starts = their_starts}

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

INLINE bool sweep_next(struct sweep *w)
{
    const uint warp = get_global_id(0) / WARP;
    const uint across = (w->tour.queries + WARP_QUERIES - 1) / WARP_QUERIES;
    if (w->is_over || warp >= across * w->tour.segments)
        return false;
    w->at = (struct stop){warp % across * WARP_QUERIES, warp / across};
    w->is_over = true;
    return true;
}

INLINE void sweep_load(struct sweep *w, global const uint4 *queries)
{
    w->queries = queries + (ulong)w->at.first_query / 8 * w->tour.slices * WARP + WARP_LANE;
    UNROLLED (m, 2 * TILES)
        UNROLLED (slice, RESIDENT)
            w->held[m][slice] = PACKED(w->queries, RESIDENT, m, slice);
}

INLINE void sweep_begin(struct sweep *w)
{
    const ulong first_row = (ulong)w->at.segment * w->tour.segment_rows;
    w->base += first_row / 8 * w->tour.slices * WARP + WARP_LANE;
    w->starts += first_row + WARP_LANE % 4 * 2;
    UNROLLED (n, WIDTH) {
        w->start[n] = FETCH_ALIGNED(float, 2, w->starts + n * 8);
        UNROLLED (slice, RESIDENT)
            w->next[n][slice] = PACKED(w->base, RESIDENT, n, slice);
    }
}

INLINE void sweep_round(struct sweep *w, const float *lifts, float4 scores[WIDTH][TILES])
{
    w->starts += WIDTH * 8;
    UNROLLED (n, WIDTH) {
        UNROLLED (m, TILES)
            scores[n][m] = first_scores(w->start[n], lifts, m);
        w->start[n] = FETCH_ALIGNED(float, 2, w->starts + n * 8);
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
    const uint slices = w->tour.slices;
#pragma unroll 2
    for (uint slice = 0; slice < slices; slice++)
        UNROLLED (n, WIDTH)
            UNROLLED (m, TILES)
                scores[n][m] = add_slice(PACKED(w->queries, slices, 2 * m, slice),
                                         PACKED(w->queries, slices, 2 * m + 1, slice),
                                         PACKED(w->base, slices, n, slice), scores[n][m]);
    w->base += WIDTH * slices * WARP;
#endif
}
