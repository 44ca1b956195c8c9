/* The base on its way through local memory. The copy engine fills STAGES stages in turn, each with
 * a slab: SLICES slices of a tile of rows. Every warp of the group goes through every stage, at its
 * own pace, and the last to leave one orders its next slab.
 *
 * A group takes many work tiles, each of a block of queries and a segment. They are dealt round the
 * groups so that those which run together share what there is most of, and find it in the cache. */
#include "kernels/primitives/tile_scheduler.h"
#include "kernels/primitives/wgmma.h"

#pragma options GROUP SLICES STAGES

#define GROUP_QUERIES (GROUP / WARP * WARP_QUERIES)

struct stage {
    uint4 slices[SLICES][SLICE_VECTORS];
    float row_biases[TILE_ROWS];
#if HAS_SCALES
    float row_scales[TILE_ROWS];
#endif
};

struct stages {
    struct stage stage[STAGES];
    ulong landed[STAGES]; /* barriers, which count bytes */
    uint leavers[STAGES];
    /* The slab to order next. Orders come one after another, and working it out from the position
     * would take divisions that hold up a warpgroup. */
    volatile uint work_tiles_begun, tile, end_tile, slab;
};

struct pipeline {
    local struct stages *memory;
    global const uint4 *base;
    global const float *row_biases;
    uint blocks, segments, tiles, slabs; /* tiles in a segment, and slabs in a tile */
    uint work_tiles;                     /* this group's */
    uint position;                       /* counted in slabs */
};

/* The block and the segment of this group's work tile number `n`. */
INLINE uint2 pipeline_work_tile(const struct pipeline *r, uint n)
{
    const uint work_tile = get_group_id(0) + n * get_num_groups(0);
    return r->segments == 1          ? (uint2)(work_tile, 0)
           : r->blocks < r->segments ? (uint2)(work_tile % r->blocks, work_tile / r->blocks)
                                     : (uint2)(work_tile / r->segments, work_tile % r->segments);
}

INLINE void copy_in(local void *to, global const void *from, uint size, uint barrier)
{
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1], %2, [%3];"
                 :
                 : "r"(LOCAL_ADDRESS(to)), "l"(from), "r"(size), "r"(barrier)
                 : "memory");
}

INLINE void pipeline_order(const struct pipeline *r, uint position)
{
    local struct stages *memory = r->memory;
    const uint slab = memory->slab;
    uint tile = memory->tile;
    if (tile == memory->end_tile) {
        const uint begun = memory->work_tiles_begun;
        if (begun == r->work_tiles)
            return;
        tile = pipeline_work_tile(r, begun).y * r->tiles;
        memory->work_tiles_begun = begun + 1;
        memory->end_tile = tile + r->tiles;
    }
    memory->slab = slab + 1 == r->slabs ? 0 : slab + 1;
    memory->tile = tile + (slab + 1 == r->slabs);

    local struct stage *stage = memory->stage + position % STAGES;
    const uint landed = LOCAL_ADDRESS(memory->landed + position % STAGES);
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;"
                 :
                 : "r"(landed), "r"((uint)(r->row_biases ? sizeof *stage : sizeof stage->slices))
                 : "memory");
    global const uint4 *rows = r->base + (ulong)tile * BASE_VECTORS(TILE_ROWS, r->slabs * SLICES);
    copy_in(stage->slices, rows + slab * SLICES * SLICE_VECTORS, sizeof stage->slices, landed);
#if HAS_SCALES
    copy_in(stage->row_scales, rows + r->slabs * SLICES * SLICE_VECTORS, sizeof stage->row_scales,
            landed);
#endif
    if (r->row_biases)
        copy_in(stage->row_biases, r->row_biases + (ulong)tile * TILE_ROWS,
                sizeof stage->row_biases, landed);
}

INLINE void pipeline_start(struct pipeline *r)
{
    const uint id = get_local_id(0), groups = get_num_groups(0);
    r->work_tiles = (r->blocks * r->segments + groups - 1 - (uint)get_group_id(0)) / groups;
    if (id == 0) {
        r->memory->work_tiles_begun = 0;
        r->memory->tile = 0;
        r->memory->end_tile = 0;
        r->memory->slab = 0;
    }
    if (id < STAGES) {
        r->memory->leavers[id] = 0;
        asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;"
                     :
                     : "r"(LOCAL_ADDRESS(r->memory->landed + id))
                     : "memory");
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint position = 0; id == 0 && position < STAGES; position++)
        pipeline_order(r, position);
}

INLINE local const struct stage *pipeline_stage(const struct pipeline *r)
{
    return r->memory->stage + r->position % STAGES;
}

INLINE local const struct stage *pipeline_await(const struct pipeline *r)
{
    asm volatile("{ .reg .pred done; again: mbarrier.try_wait.parity.shared.b64 done, [%0], %1;"
                 "  @!done bra again; bar.warp.sync 0xffffffff; }"
                 :
                 : "r"(LOCAL_ADDRESS(r->memory->landed + r->position % STAGES)),
                   "r"(r->position / STAGES % 2)
                 : "memory");
    return pipeline_stage(r);
}

INLINE void pipeline_leave(struct pipeline *r)
{
    if (WARP_LANE == 0) {
        uint earlier;
        asm volatile("atom.shared.inc.u32 %0, [%1], %2;"
                     : "=r"(earlier)
                     : "r"(LOCAL_ADDRESS(r->memory->leavers + r->position % STAGES)),
                       "n"(GROUP / WARP - 1)
                     : "memory");
        if (earlier == GROUP / WARP - 1)
            pipeline_order(r, r->position + STAGES);
    }
    r->position++;
}

INLINE void pipeline_pass(struct pipeline *r)
{
#pragma unroll 1
    for (uint slab = 0; slab < r->tiles * r->slabs; slab++) {
        pipeline_await(r);
        pipeline_leave(r);
    }
}
