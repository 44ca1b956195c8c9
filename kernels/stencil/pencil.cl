/* A group covers a patch of the y-z plane, ACROSS vectors wide, and marches along x. Each work-item
 * keeps its line along x in registers; its neighbours in the plane come from the cache. */
#include "kernels/stencil/stencil.h"

kernel GROUP_OF(GROUP) void stencil_pencil(STENCIL_PARAMETERS)
{
    const struct stencil *s = &stencil;
    place_t at[3];
    const struct fields f = find_tile(s, (struct fields){in, out}, s->first + get_group_id(0), at);
    at[1] += (uint)get_local_id(0) / ACROSS;
    at[2] += (uint)get_local_id(0) % ACROSS * VECTOR;
    if (!is_inside(s, at))
        return;

    vector planes[INPUTS][LINE];
    UNROLLED (c, INPUTS)
        UNROLLED (k, LINE - 1)
            planes[c][k + 1] = read_vector(s, f, c, at, 0, k - RADIUS);
    const place_t end = min(at[0] + (place_t)s->axes[0].tile, SIZE(0));
#pragma unroll UNROLL
    for (; at[0] < end; at[0]++) {
        /* Every load goes out before the first is needed. */
        vector lines[INPUTS][3][LINE], totals[OUTPUTS] = {0};
        UNROLLED (c, INPUTS) {
            UNROLLED (k, LINE)
                lines[c][0][k] = planes[c][k] =
                    k < LINE - 1 ? planes[c][k + 1] : read_vector(s, f, c, at, 0, RADIUS);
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
