/* A group covers a patch of the y-z plane, ACROSS vectors wide, and marches along x. Each work-item
 * keeps its line along x in registers; its neighbours in the plane come from the cache.
 * One-sided derivatives of high order would crowd those registers, so with LEAVES_EDGES a second
 * kernel adds them. */
#include "kernels/stencil/stencil.h"

#define AHEAD (LEAD - 1) /* planes that are loaded before they are needed */

kernel GROUP_OF(GROUP) void stencil_pencil(STENCIL_PARAMETERS)
{
    const struct stencil *s = &stencil;
    place_t at[3];
    struct fields f = find_tile(s, (struct fields){in, out}, s->first + get_group_id(0), at);
    f.leaves_edges = LEAVES_EDGES;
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

/* Adds the terms along axis `a` to the RADIUS cells at one end of a line: the far one unless at[a]
 * is 0. */
#define DEFINE_EDGE(name, type, read)                                                              \
    INLINE void name(const struct stencil *s, struct fields f, place_t *at, int a, int c)          \
    {                                                                                              \
        const bool far = at[a] > 0;                                                                \
        place_t cell[] = {at[0], at[1], at[2]};                                                    \
        type window[WINDOW], old[RADIUS][OUTPUTS];                                                 \
        UNROLLED (j, WINDOW) {                                                                     \
            cell[a] = FROM_EDGE(far, a, j);                                                        \
            window[j] = read(s, f, c, cell, a, 0);                                                 \
            UNROLLED (o, OUTPUTS)                                                                  \
                if (j < RADIUS && SIGN(o, c, a))                                                   \
                    old[j][o] = *(global type *)output_at(s, f, o, cell);                          \
        }                                                                                          \
        UNROLLED (e, RADIUS) {                                                                     \
            type total = 0;                                                                        \
            UNROLLED (j, WINDOW)                                                                   \
                total = fma(s->edge[e][j], window[j] - window[e], total);                          \
            cell[a] = FROM_EDGE(far, a, e);                                                        \
            UNROLLED (o, OUTPUTS)                                                                  \
                if (SIGN(o, c, a))                                                                 \
                    *(global type *)output_at(s, f, o, cell) =                                     \
                        fma(SIGN(o, c, a) * s->scale[a], MIRRORED(far, total), old[e][o]);         \
        }                                                                                          \
    }
DEFINE_EDGE(add_edge_vectors, vector, read_vector)
DEFINE_EDGE(add_edge_cells, REAL, read_one)

/* One work-item for each end of each line along `axis`, which has two tiles. */
kernel void stencil_edges(STENCIL_PARAMETERS, uint axis)
{
    const struct stencil *s = &stencil;
    if (s->first + get_global_id(0) >= s->end)
        return;
    place_t at[3];
    struct fields f = find_tile(s, (struct fields){in, out}, s->first + get_global_id(0), at);
    f.interior = true;
    UNROLLED (a, 3)
        UNROLLED (c, INPUTS) {
            if (a == axis && USES(c, a) && a < 2)
                add_edge_vectors(s, f, at, a, c);
            else if (a == axis && USES(c, a))
                add_edge_cells(s, f, at, a, c);
        }
}
