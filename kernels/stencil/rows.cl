/* For CPUs. A work-item takes `each` tiles, row by row. A tile is a brick, or as much of the grid
 * as keeps the planes before it in the core's cache. */
#include "kernels/stencil/stencil.h"

kernel void stencil_rows(STENCIL_PARAMETERS, ulong each)
{
    const struct stencil *s = &stencil;
    const ulong first = s->first + get_global_id(0) * each;
    for (ulong tile = first; tile < min(first + each, s->end); tile++) {
        place_t corner[3], end[3];
        const struct fields f = find_tile(s, (struct fields){in, out}, tile, corner);
        UNROLLED (a, 3)
            end[a] = min(corner[a] + (place_t)s->axes[a].tile, PADDED(a));
        for (place_t x = corner[0]; x < end[0]; x++)
            for (place_t y = corner[1]; y < end[1]; y++)
                for (place_t z = corner[2]; z < end[2]; z += VECTOR) {
                    /* A row's last vector steps back to fit, and does some cells again. */
                    const place_t at[] = {x, y, min(z, end[2] - VECTOR)};
                    compute_at(s, f, at);
                }
    }
}
