/* The first pass with a group to each part, which merges by a tree in local memory. */
#define WIDTH 1
#include "kernels/reduce/summary.h"

INLINE struct summary merge_subgroup(struct summary s, uint row, uint across, uint down,
                                     local struct summary *shared)
{
    const uint id = get_local_id(0);
    /* The stride doubles, so the work-items still busy drift apart and their warps diverge. */
    for (uint stride = 1; stride < down; stride *= 2) {
        shared[id] = s;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (row % (2 * stride) == 0 && row + stride < down)
            s = summary_merge(s, shared[id + stride * across]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    return s;
}

#include "kernels/reduce/first_pass.h"
