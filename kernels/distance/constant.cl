/* As plain.cl, with B in constant memory. */
#include "kernels/distance/cells.h"

/* `packed` is B as convert_rows leaves it. */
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
