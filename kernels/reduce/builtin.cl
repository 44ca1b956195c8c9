/* The first pass with a group to each part, which merges by the driver's own functions. */
#define WIDTH 1
#define ALL(op, x) work_group_reduce_##op(x)
#include "kernels/reduce/collective.h"

INLINE struct summary merge_subgroup(struct summary s, uint row, uint across, uint down,
                                     local struct summary *shared)
{
    return merge_collectively(s);
}

#include "kernels/reduce/first_pass.h"
