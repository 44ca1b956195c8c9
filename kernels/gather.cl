/* out[i] = the element of `in` whose row-major index is i. One work-item per element. */
#include "kernels/addressing.h"

kernel void gather(global const UNIT *restrict in, global UNIT *restrict out, struct index_map map,
                   ulong first, ulong count)
{
    const ulong i = first + get_global_id(0);
    ulong run;
    if (i < count)
        out[i] = in[stored_at(&map, i, &run)];
}
