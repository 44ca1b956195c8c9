/* One work-item for each cell, which is also a tile. */
#include "kernels/stencil/stencil.h"

kernel void stencil_plain(STENCIL_PARAMETERS)
{
    const ulong cell = stencil.first + get_global_id(0);
    if (cell >= stencil.end)
        return;
    place_t at[3];
    const struct fields f = find_tile(&stencil, (struct fields){in, out}, cell, at);
    health_t health = 0;
    compute_at(&stencil, f, at, &health);
    report_health(&stencil, health, not_finite);
}

#if KIND(IN) != FLOATING
/* Notes whether float64 would round any of the integers. Each component is a field here. */
kernel void find_inexact(global const STORED(IN) *restrict in, global int *found,
                         struct stencil stencil)
{
    const ulong cell = stencil.first + get_global_id(0);
    if (cell >= stencil.end)
        return;
    place_t at[3];
    index_t offset;
    const struct fields f = find_tile(&stencil, (struct fields){in}, cell, at);
    if (is_inside(&stencil, at) && locate(&stencil, f, at, 0, 0, &offset) &&
        abs(f.in[offset]) > 1UL << 53)
        atomic_or(found, 1);
}
#endif
