/* As plain.cl, with the group's row of B in local memory. */
#include "kernels/distance/cells.h"

kernel GROUP_OF(GROUP) void distance_local(TABLE_PARAMETERS)
{
    local REAL cached[GROUP];
    FIND_CELL;
    REAL total = 0;
    for (ulong start = 0; start < t.columns; start += GROUP) {
        const int count = min((ulong)GROUP, t.columns - start);
        if (get_local_id(0) < count)
            cached[get_local_id(0)] = B_AT(j, start + get_local_id(0));
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; i < t.a.count && k < count; k++)
            total = TAKE(total, A_AT(i, start + k), cached[k]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (i < t.a.count)
        CELL(i, j) = finish(total);
}
