/* The main loop, by the warpgroups of one group to each compute unit, which share the base by way
 * of pipeline.h. While one of them loads its queries or looks at its scores, the others multiply.
 * TILES is 1 and WIDTH is 16. With RESIDENT, a tile has SLABS slabs. */
#include "kernels/primitives/main_loop.h"
#include "kernels/primitives/pipeline.h"

#pragma options RESIDENT SLABS WIDTH

#define HELD (RESIDENT ? RESIDENT : SLICES)

struct main_loop {
    struct work_tile at;
    struct schedule schedule;
    struct pipeline pipeline;
    uint tiles_done;
    global const uint4 *queries; /* packed, at this lane's place */
    uint4 held[2][HELD];         /* without RESIDENT, the next slab's share */
};

#define DEFINE_MAIN_LOOP(w, base, row_biases, schedule)                                            \
    local struct stages w##_memory __attribute__((aligned(128)));                                  \
    struct main_loop w;                                                                            \
    main_loop_open(&w, (struct pipeline){&w##_memory, base, row_biases}, schedule)

INLINE void main_loop_open(struct main_loop *w, struct pipeline r, struct schedule schedule)
{
    r.blocks = (schedule.queries + GROUP_QUERIES - 1) / GROUP_QUERIES;
    r.segments = schedule.segments;
    r.tiles = schedule.segment_rows / TILE_ROWS;
    r.slabs = RESIDENT ? SLABS : schedule.slices / SLICES;
    pipeline_start(&r);
    *w = (struct main_loop){.schedule = schedule, .pipeline = r};
}

/* A warpgroup that is past the last query only lets the slabs go by. */
INLINE bool main_loop_next(struct main_loop *w)
{
    struct pipeline *r = &w->pipeline;
    for (; w->tiles_done < r->work_tiles; pipeline_pass(r)) {
        const uint2 work_tile = pipeline_work_tile(r, w->tiles_done++);
        w->at.first_query = work_tile.x * GROUP_QUERIES + warp_number() * WARP_QUERIES;
        w->at.segment = work_tile.y;
        if (w->at.first_query / 64 * 64 < w->schedule.queries)
            return true;
    }
    return false;
}

INLINE void hold_slices(struct main_loop *w, uint first)
{
    UNROLLED (m, 2)
        UNROLLED (slice, HELD)
            w->held[m][slice] = PACKED(w->queries, w->schedule.query_slices, m, first + slice);
}

INLINE void main_loop_load(struct main_loop *w, global const uint4 *queries)
{
    w->queries =
        queries + (ulong)w->at.first_query / 8 * w->schedule.query_slices * WARP + WARP_LANE;
    hold_slices(w, 0);
}

/* The pipeline is under way already. */
INLINE void main_loop_begin(struct main_loop *w)
{
}

INLINE void add_slab(struct main_loop *w, float4 *sums, const uint4 *upper, const uint4 *lower)
{
    local const struct stage *stage = pipeline_await(&w->pipeline);
    products_begin(sums);
    UNROLLED (slice, SLICES) {
        products_add(sums, upper[slice].lo, lower[slice].lo, stage->slices[0], 2 * slice);
        products_add(sums, upper[slice].hi, lower[slice].hi, stage->slices[0], 2 * slice + 1);
    }
    products_await(sums);
    pipeline_leave(&w->pipeline);
}

INLINE void main_loop_round(struct main_loop *w, const float *query_biases,
                            float4 scores[WIDTH][TILES])
{
    local const float2 *row_biases = (local const float2 *)pipeline_await(&w->pipeline)->row_biases;
    UNROLLED (n, WIDTH)
        scores[n][0] = first_scores(w->pipeline.row_biases ? row_biases[n * 4 + WARP_LANE % 4] : 0,
                                    query_biases, 0);
#if RESIDENT
    UNROLLED (slab, SLABS)
        add_slab(w, scores[0], w->held[0] + slab * SLICES % RESIDENT,
                 w->held[1] + slab * SLICES % RESIDENT);
#else
#pragma unroll 1
    for (uint next = SLICES; next <= w->schedule.slices; next += SLICES) {
        uint4 now[2][SLICES];
        UNROLLED (m, 2)
            UNROLLED (slice, SLICES)
                now[m][slice] = w->held[m][slice];
        hold_slices(w, next == w->schedule.slices         ? 0
                       : next >= w->schedule.query_slices ? next - w->schedule.query_slices
                                                          : next);
        add_slab(w, scores[0], now[0], now[1]);
    }
#endif
}
