/* The main loop, by the warpgroups of one group to each compute unit, which share the base by way
 * of pipeline.h. While one of them loads its queries or looks at its scores, the others multiply.
 * TILES is 1 and WIDTH is 16. With RESIDENT, a tile has SLABS slabs. Without it, a work-item reads
 * its queries again in each round: the first CACHED slices from a copy in local memory, since the
 * second-level cache cannot feed the tensor cores with both sides. */
#include "kernels/primitives/main_loop.h"
#include "kernels/primitives/pipeline.h"

#pragma options CACHED RESIDENT SLABS WIDTH

#define HELD (RESIDENT ? RESIDENT : SLICES)

struct main_loop {
    struct work_tile at;
    struct schedule schedule;
    struct pipeline pipeline;
    uint tiles_done;
    global const uint4 *queries[2]; /* packed, at this lane's place */
    local uint4 *cache;             /* [slice][query][work-item], at this work-item's place */
    bool is_cached;
    uint4 held[2][HELD]; /* without RESIDENT, the next slab's share */
    uint2 scaling[2];    /* of bytes: each query's scale, and what its sums start from */
};

#define DEFINE_MAIN_LOOP(w, base, row_biases, schedule)                                            \
    local struct stages w##_memory __attribute__((aligned(128)));                                  \
    local uint4 w##_cache[CACHED ? CACHED * 2 * GROUP : 1];                                        \
    struct main_loop w;                                                                            \
    main_loop_open(&w, (struct pipeline){&w##_memory, base, row_biases}, schedule, w##_cache)

INLINE void main_loop_open(struct main_loop *w, struct pipeline r, struct schedule schedule,
                           local uint4 *cache)
{
    r.blocks = (schedule.queries + GROUP_QUERIES - 1) / GROUP_QUERIES;
    r.segments = schedule.segments;
    r.tiles = schedule.segment_rows / TILE_ROWS;
    r.slabs = RESIDENT ? SLABS : schedule.slices / SLICES;
    pipeline_start(&r);
    *w = (struct main_loop){.schedule = schedule, .pipeline = r, .cache = cache + get_local_id(0)};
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

#define IN_CACHE(w, slice, m) (w)->cache[((slice) * 2 + (m)) * GROUP]

INLINE void hold_slices(struct main_loop *w, uint first)
{
    if (CACHED && w->is_cached && first < CACHED)
        UNROLLED (m, 2)
            UNROLLED (slice, HELD)
                w->held[m][slice] = IN_CACHE(w, first + slice, m);
    else
        UNROLLED (m, 2)
            UNROLLED (slice, HELD)
                w->held[m][slice] = w->queries[m][(first + slice) * SLICE_STEP];
}

INLINE void main_loop_hold(struct main_loop *w)
{
    w->is_cached = false;
    hold_slices(w, 0);
    UNROLLED (m, 2 * HAS_SCALES)
        w->scaling[m] = w->queries[m][4 * w->schedule.query_slices - WARP_LANE % 4].lo;
}

/* The pipeline is under way already. */
INLINE void main_loop_begin(struct main_loop *w)
{
}

/* The last stage of a round is not left while its scales are needed. */
INLINE void add_slab(struct main_loop *w, four_sums *sums, const uint4 *upper, const uint4 *lower,
                     bool is_last)
{
    local const struct stage *stage = pipeline_await(&w->pipeline);
    products_begin(sums);
    UNROLLED (slice, SLICES) {
        products_add(sums, upper[slice].lo, lower[slice].lo, stage->slices[0], 2 * slice);
        products_add(sums, upper[slice].hi, lower[slice].hi, stage->slices[0], 2 * slice + 1);
    }
    products_await(sums);
    if (!(HAS_SCALES && is_last))
        pipeline_leave(&w->pipeline);
}

INLINE void add_slabs(struct main_loop *w, four_sums *sums)
{
#if RESIDENT
    UNROLLED (slab, SLABS)
        add_slab(w, sums, w->held[0] + slab * SLICES % RESIDENT,
                 w->held[1] + slab * SLICES % RESIDENT, slab == SLABS - 1);
#else
#pragma unroll 1
    for (uint next = SLICES; next <= w->schedule.slices; next += SLICES) {
        uint4 now[2][SLICES];
        UNROLLED (m, 2)
            UNROLLED (slice, SLICES)
                now[m][slice] = w->held[m][slice];
        if (CACHED && !w->is_cached && next <= CACHED)
            UNROLLED (m, 2)
                UNROLLED (slice, SLICES)
                    IN_CACHE(w, next - SLICES + slice, m) = now[m][slice];
        w->is_cached |= next == w->schedule.slices;
        hold_slices(w, next == w->schedule.slices         ? 0
                       : next >= w->schedule.query_slices ? next - w->schedule.query_slices
                                                          : next);
        add_slab(w, sums, now[0], now[1], next == w->schedule.slices);
    }
#endif
}

#define OWN_TWO(values, n) ((local const float2 *)(values))[(n) * 4 + WARP_LANE % 4]

INLINE void main_loop_round(struct main_loop *w, const float *query_biases,
                            float4 scores[WIDTH][TILES])
{
#if HAS_SCALES
    int4 sums[WIDTH];
    UNROLLED (n, WIDTH)
        sums[n] = as_int2((uint2)(w->scaling[0].y, w->scaling[1].y)).xxyy;
    add_slabs(w, sums);
    local const struct stage *stage = pipeline_stage(&w->pipeline);
    const float4 scales = as_float2((uint2)(w->scaling[0].x, w->scaling[1].x)).xxyy;
    UNROLLED (n, WIDTH)
        scores[n][0] = fma(convert_float4(sums[n]), OWN_TWO(stage->row_scales, n).xyxy * scales,
                           OWN_TWO(stage->row_biases, n).xyxy);
    warp_meet();
    pipeline_leave(&w->pipeline);
#else
    local const struct stage *stage = pipeline_await(&w->pipeline);
    UNROLLED (n, WIDTH)
        scores[n][0] = first_scores(w->pipeline.row_biases ? OWN_TWO(stage->row_biases, n) : 0,
                                    query_biases, 0);
    add_slabs(w, scores[0]);
#endif
}
