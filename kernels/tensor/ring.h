/* The base on its way through local memory. The copy engine fills STAGES stages in turn, each with
 * a slab: SLICES slices of a tile of rows. Every warp of the group goes through every stage, at its
 * own pace, and the last to leave one orders its next slab.
 *
 * A group makes many stops, each of a block of queries and a segment. They are dealt round the
 * groups so that those which run together share what there is most of, and find it in the cache. */
#include "kernels/tensor/tour.h"
#include "kernels/tensor/wgmma.h"

#define GROUP_QUERIES (GROUP / WARP * WARP_QUERIES)

struct stage {
    uint4 slices[SLICES][SLICE_VECTORS];
    float starts[TILE_ROWS];
};

struct stages {
    struct stage stage[STAGES];
    ulong landed[STAGES]; /* barriers, which count bytes */
    uint leavers[STAGES];
};

struct ring {
    local struct stages *memory;
    global const uint4 *base;
    global const float *starts;
    uint blocks, segments, tiles, slabs; /* tiles in a segment, and slabs in a tile */
    uint stops;                          /* this group's */
    uint position;                       /* counted in slabs */
};

/* The block and the segment of this group's stop number `turn`. */
INLINE uint2 ring_stop(const struct ring *r, uint turn)
{
    const uint stop = get_group_id(0) + turn * get_num_groups(0);
    return r->segments == 1          ? (uint2)(stop, 0)
           : r->blocks < r->segments ? (uint2)(stop % r->blocks, stop / r->blocks)
                                     : (uint2)(stop / r->segments, stop % r->segments);
}

INLINE void copy_in(local void *to, global const void *from, uint size, uint barrier)
{
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1], %2, [%3];"
                 :
                 : "r"(LOCAL_ADDRESS(to)), "l"(from), "r"(size), "r"(barrier)
                 : "memory");
}

INLINE void ring_order(const struct ring *r, uint position)
{
    const uint each = r->tiles * r->slabs;
    if (position >= r->stops * each)
        return;
    local struct stage *stage = r->memory->stage + position % STAGES;
    const uint landed = LOCAL_ADDRESS(r->memory->landed + position % STAGES);
    const uint slab = ring_stop(r, position / each).y * each + position % each;
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;"
                 :
                 : "r"(landed), "r"((uint)(r->starts ? sizeof *stage : sizeof stage->slices))
                 : "memory");
    copy_in(stage->slices, r->base + (ulong)slab * SLICES * SLICE_VECTORS, sizeof stage->slices,
            landed);
    if (r->starts)
        copy_in(stage->starts, r->starts + (ulong)(slab / r->slabs) * TILE_ROWS,
                sizeof stage->starts, landed);
}

INLINE void ring_start(struct ring *r)
{
    const uint id = get_local_id(0), groups = get_num_groups(0);
    r->stops = (r->blocks * r->segments + groups - 1 - (uint)get_group_id(0)) / groups;
    if (id < STAGES) {
        r->memory->leavers[id] = 0;
        asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;"
                     :
                     : "r"(LOCAL_ADDRESS(r->memory->landed + id))
                     : "memory");
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint position = 0; id == 0 && position < STAGES; position++)
        ring_order(r, position);
}

INLINE local const struct stage *ring_await(const struct ring *r)
{
    asm volatile("{ .reg .pred done; again: mbarrier.try_wait.parity.shared.b64 done, [%0], %1;"
                 "  @!done bra again; bar.warp.sync 0xffffffff; }"
                 :
                 : "r"(LOCAL_ADDRESS(r->memory->landed + r->position % STAGES)),
                   "r"(r->position / STAGES % 2)
                 : "memory");
    return r->memory->stage + r->position % STAGES;
}

INLINE void ring_leave(struct ring *r)
{
    if (WARP_LANE == 0) {
        uint earlier;
        asm volatile("atom.shared.inc.u32 %0, [%1], %2;"
                     : "=r"(earlier)
                     : "r"(LOCAL_ADDRESS(r->memory->leavers + r->position % STAGES)),
                       "n"(GROUP / WARP - 1)
                     : "memory");
        if (earlier == GROUP / WARP - 1)
            ring_order(r, r->position + STAGES);
    }
    r->position++;
}

INLINE void ring_pass(struct ring *r)
{
#pragma unroll 1
    for (uint slab = 0; slab < r->tiles * r->slabs; slab++) {
        ring_await(r);
        ring_leave(r);
    }
}
