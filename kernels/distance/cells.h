/* One work-item for each cell of the table. A group takes GROUP rows of A and one of B. */
#include "kernels/primitives/metric.h"

#pragma options GROUP

#define FIND_CELL                                                                                  \
    const ulong group = t.first + get_group_id(0), j = group % t.b.count;                          \
    const ulong i = group / t.b.count * GROUP + get_local_id(0)
