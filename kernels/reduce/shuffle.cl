/* The first pass with a group to each part, which merges within OpenCL's sub-groups first. On
 * NVIDIA's driver, which has none, it merges by MERGE_WARP of merge.h. */
#define WIDTH 1
#include "kernels/reduce/summary.h"

#if MERGE == MERGE_SHUFFLE
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#define ALL(op, x) sub_group_reduce_##op(x)
#include "kernels/reduce/collective.h"

INLINE struct summary merge_subgroup(struct summary s, uint row, uint across, uint down,
                                     local struct summary *shared)
{
    const uint id = get_local_id(0);
    s = merge_collectively(s);
    if (get_sub_group_local_id() == 0)
        shared[get_sub_group_id()] = s;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (id == 0) {
        s = shared[0];
        for (uint other = 1; other < get_num_sub_groups(); other++)
            s = summary_merge(s, shared[other]);
    }
    return s;
}
#endif

#include "kernels/reduce/first_pass.h"
