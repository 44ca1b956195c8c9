/* out[i][j] = the metric over k of a[i][k] and b[j][k]. */
#include "kernels/distance/cells.h"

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
