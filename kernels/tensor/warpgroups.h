/* A sweep by the warpgroups of one group to each compute unit, which share the base by way of
 * ring.h. While one of them loads its queries or looks at its scores, the others multiply. TILES is
 * 1 and WIDTH is 16. With RESIDENT, a tile has SLABS slabs. */
#include "kernels/tensor/ring.h"

#define HELD (RESIDENT ? RESIDENT : SLICES)

struct sweep {
    struct stop at;
    struct tour tour;
    struct ring ring;
    uint turn;
    global const uint4 *queries; /* packed, at this lane's place */
    uint4 held[2][HELD];         /* without RESIDENT, the next slab's share */
};

#define DEFINE_SWEEP(w, base, starts, tour)                                                        \
    local struct stages w##_memory __attribute__((aligned(128)));                                  \
    struct sweep w;                                                                                \
    sweep_open(&w, (struct ring){&w##_memory, base, starts}, tour)

INLINE void sweep_open(struct sweep *w, struct ring r, struct tour tour)
{
    r.blocks = (tour.queries + GROUP_QUERIES - 1) / GROUP_QUERIES;
    r.segments = tour.segments;
    r.tiles = tour.segment_rows / TILE_ROWS;
    r.slabs = RESIDENT ? SLABS : tour.slices / SLICES;
    ring_start(&r);
    *w = (struct sweep){.tour = tour, .ring = r};
}

/* A warpgroup that is past the last query only lets the slabs go by. */
INLINE bool sweep_next(struct sweep *w)
{
    struct ring *r = &w->ring;
    for (; w->turn < r->stops; ring_pass(r)) {
        const uint2 stop = ring_stop(r, w->turn++);
        w->at.first_query = stop.x * GROUP_QUERIES + warp_number() * WARP_QUERIES;
        w->at.segment = stop.y;
        if (w->at.first_query / 64 * 64 < w->tour.queries)
            return true;
    }
    return false;
}

INLINE void hold_slices(struct sweep *w, uint first)
{
    UNROLLED (m, 2)
        UNROLLED (slice, HELD)
            w->held[m][slice] = PACKED(w->queries, w->tour.query_slices, m, first + slice);
}

INLINE void sweep_load(struct sweep *w, global const uint4 *queries)
{
    w->queries = queries + (ulong)w->at.first_query / 8 * w->tour.query_slices * WARP + WARP_LANE;
    hold_slices(w, 0);
}

/* The ring is under way already. */
INLINE void sweep_begin(struct sweep *w)
{
}

INLINE void add_slab(struct sweep *w, float4 *sums, const uint4 *upper, const uint4 *lower)
{
    local const struct stage *stage = ring_await(&w->ring);
    products_begin(sums);
    UNROLLED (slice, SLICES) {
        products_add(sums, upper[slice].lo, lower[slice].lo, stage->slices[0], 2 * slice);
        products_add(sums, upper[slice].hi, lower[slice].hi, stage->slices[0], 2 * slice + 1);
    }
    products_await(sums);
    ring_leave(&w->ring);
}

INLINE void sweep_round(struct sweep *w, const float *lifts, float4 scores[WIDTH][TILES])
{
    local const float2 *starts = (local const float2 *)ring_await(&w->ring)->starts;
    UNROLLED (n, WIDTH)
        scores[n][0] = first_scores(w->ring.starts ? starts[n * 4 + WARP_LANE % 4] : 0, lifts, 0);
#if RESIDENT
    UNROLLED (slab, SLABS)
        add_slab(w, scores[0], w->held[0] + slab * SLICES % RESIDENT,
                 w->held[1] + slab * SLICES % RESIDENT);
#else
#pragma unroll 1
    for (uint next = SLICES; next <= w->tour.slices; next += SLICES) {
        uint4 now[2][SLICES];
        UNROLLED (m, 2)
            UNROLLED (slice, SLICES)
                now[m][slice] = w->held[m][slice];
        hold_slices(w, next == w->tour.slices         ? 0
                       : next >= w->tour.query_slices ? next - w->tour.query_slices
                                                      : next);
        add_slab(w, scores[0], now[0], now[1]);
    }
#endif
}
