/* out[i][j] = the metric over k of a[i][k] and b[j][k]. One work-item per cell; a group takes GROUP
 * rows of A and one of B. The three kernels differ only in where they keep that row of B. */
#include "kernels/distance/metric.h"

#define FIND_CELL                                                                                  \
    const ulong group = t.first + get_group_id(0), j = group % t.b.count;                          \
    const ulong i = group / t.b.count * GROUP + get_local_id(0)

kernel GROUP_OF(GROUP) void distance_plain(TABLE_PARAMETERS)
{
    FIND_CELL;
    if (i >= t.a.count)
        return; /* the grid is rounded up; leaving is safe with no barrier below */
    REAL total = 0;
    for (ulong k = 0; k < t.columns; k++)
        total = TAKE(total, A_AT(i, k), B_AT(j, k));
    CELL(i, j) = finish(total);
}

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

/* `packed` is B as pack_rows leaves it. */
kernel GROUP_OF(GROUP) void distance_constant(TABLE_PARAMETERS, constant REAL *packed)
{
    FIND_CELL;
    if (i >= t.a.count)
        return;
    REAL total = 0;
    for (ulong k = 0; k < t.columns; k++)
        total = TAKE(total, A_AT(i, k), packed[j * t.columns + k]);
    CELL(i, j) = finish(total);
}
