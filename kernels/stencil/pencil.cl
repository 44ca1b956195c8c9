/* A group covers a patch of the y-z plane, ACROSS vectors wide, and marches along x. Each work-item
 * keeps its line along x in registers; its neighbours in the plane come from the cache.
 * One-sided derivatives of high order would crowd those registers, so with LEAVES_EDGES a second
 * kernel redoes the cells that need them. */
#include "kernels/stencil/stencil.h"

#define AHEAD (LEAD - 1) /* planes that are loaded before they are needed */

kernel GROUP_OF(GROUP) void stencil_pencil(STENCIL_PARAMETERS)
{
    const struct stencil *s = &stencil;
    place_t at[3];
    struct fields f = find_tile(s, (struct fields){in, out}, s->first + get_group_id(0), at);
    f.central = LEAVES_EDGES;
    at[1] += (uint)get_local_id(0) / ACROSS;
    at[2] += (uint)get_local_id(0) % ACROSS * VECTOR;
    if (!is_inside(s, at))
        return;

    vector planes[INPUTS][LINE + AHEAD];
    UNROLLED (c, INPUTS)
        UNROLLED (k, LINE + AHEAD - 1)
            planes[c][k + 1] = read_vector(s, f, c, at, 0, k - RADIUS);
    const place_t end = min(at[0] + (place_t)s->axes[0].tile, SIZE(0));
#pragma unroll UNROLL
    for (; at[0] < end; at[0]++) {
        /* Every load goes out before the first is needed. */
        vector lines[INPUTS][3][LINE], totals[OUTPUTS] = {0};
        UNROLLED (c, INPUTS) {
            UNROLLED (k, LINE + AHEAD - 1)
                planes[c][k] = planes[c][k + 1];
            planes[c][LINE + AHEAD - 1] = read_vector(s, f, c, at, 0, RADIUS + AHEAD);
            UNROLLED (k, LINE)
                lines[c][0][k] = planes[c][k];
            const vector middle = USES(c, 0) ? planes[c][RADIUS] : read_vector(s, f, c, at, 0, 0);
            read_line(s, f, c, at, 1, middle, lines[c][1]);
            read_line(s, f, c, at, 2, middle, lines[c][2]);
        }
        UNROLLED (c, INPUTS)
            UNROLLED (a, 3)
                if (USES(c, a))
                    add_terms(s, f, c, at, a, lines[c][a], totals);
        write_totals(s, f, at, totals);
    }
}

/* One work-item for each vector near either end of an axis. Along it, the first half of the tiles
 * stand for the near end, and the second for the far. */
kernel void stencil_edges(STENCIL_PARAMETERS, uint axis)
{
    const struct stencil *s = &stencil;
    if (s->first + get_global_id(0) >= s->end)
        return;
    place_t at[3];
    const struct fields f = find_tile(s, (struct fields){in, out}, s->first + get_global_id(0), at);
    UNROLLED (a, 3) {
        const place_t depth = a == 2 ? SIDE_VECTORS * VECTOR : RADIUS;
        if (a == axis && at[a] >= depth)
            at[a] += SIZE(a) - 2 * depth;
    }
    compute_at(s, f, at);
}
