/* A group takes a tile of TILE_0 x TILE_1 x TILE_2 vectors, one to each work-item. It copies each
 * component into a box in local memory, with a halo along the axes that the component is
 * differentiated on. A tile need not match the block: addresses are worked out axis by axis. */
#include "kernels/stencil/stencil.h"

#pragma options TILE_0 TILE_1 TILE_2

#define TILE(a) BY_AXIS(TILE, a)
#define STEP(a) ((a) == 2 ? VECTOR : 1)
#define HALO(c, a) (!USES(c, a) ? 0 : (a) == 2 ? SIDE_VECTORS : RADIUS)
#define BOX(c, a) (TILE(a) + 2 * HALO(c, a))
#define BOX_STRIDE(c, a) (((a) < 1 ? BOX(c, 1) : 1) * ((a) < 2 ? BOX(c, 2) : 1))
#define VOLUME(c) ((c) < INPUTS ? BOX(c, 0) * BOX_STRIDE(c, 0) : 0)

kernel GROUP_OF(TILE_0 *TILE_1 *TILE_2) void stencil_brick(STENCIL_PARAMETERS)
{
    local vector boxes[VOLUME(0) + VOLUME(1) + VOLUME(2)];
    const struct stencil *s = &stencil;
    const uint id = get_local_id(0);
    const int within[] = {id / TILE_2 / TILE_1, id / TILE_2 % TILE_1, id % TILE_2};
    place_t at[3];
    const struct fields f = find_tile(s, (struct fields){in, out}, s->first + get_group_id(0), at);
    UNROLLED (a, 3)
        at[a] += within[a] * STEP(a);

    /* The work-items nearest a face fetch its halo. No tile is narrower than a halo. */
    local vector *own[INPUTS];
    vector middles[INPUTS], halos[INPUTS][3][2];
#define FETCHES(c, a, far) (((far) ? TILE(a) - 1 - within[a] : within[a]) < HALO(c, a))
#define REACH(c, a, far) ((far) ? HALO(c, a) : -HALO(c, a))
    UNROLLED (c, INPUTS) {
        own[c] = boxes + (c > 0 ? VOLUME(0) : 0) + (c > 1 ? VOLUME(1) : 0);
        middles[c] = read_vector(s, f, c, at, 0, 0);
        UNROLLED (a, 3) {
            own[c] += (HALO(c, a) + within[a]) * BOX_STRIDE(c, a);
            UNROLLED (far, 2)
                if (FETCHES(c, a, far))
                    halos[c][a][far] = read_vector(s, f, c, at, a, REACH(c, a, far) * STEP(a));
        }
    }
    UNROLLED (c, INPUTS) {
        *own[c] = middles[c];
        UNROLLED (a, 3)
            UNROLLED (far, 2)
                if (FETCHES(c, a, far))
                    own[c][REACH(c, a, far) * BOX_STRIDE(c, a)] = halos[c][a][far];
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    vector totals[OUTPUTS] = {0};
    UNROLLED (c, INPUTS)
        UNROLLED (a, 3)
            if (USES(c, a) && is_inside(s, at)) {
                vector line[LINE];
                if (a < 2) {
                    UNROLLED (k, LINE)
                        line[k] = own[c][(k - RADIUS) * BOX_STRIDE(c, a)];
                } else {
                    REAL row[VECTOR + 2 * RADIUS];
                    UNROLLED (v, 2 * SIDE_VECTORS + 1)
                        put_in_row(row, v - SIDE_VECTORS, own[c][v - SIDE_VECTORS]);
                    line_from_row(row, line);
                }
                add_terms(s, f, c, at, a, line, totals);
            }
    health_t health = 0;
    if (at[0] < PADDED(0) && at[1] < PADDED(1) && at[2] < PADDED(2))
        write_totals(s, f, at, totals, &health);
    report_health(&stencil, health, not_finite);
}
