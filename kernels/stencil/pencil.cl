/* A group covers a patch of the y-z plane, ACROSS vectors wide, and marches along x. Each work-item
 * keeps the lines along x of ROWS vectors in registers; their neighbours in the plane come from the
 * cache. One-sided derivatives of high order would crowd those registers, so with LEAVES_EDGES a
 * second kernel adds them. Where rows are read a cell at a time, the places past their ends would
 * crowd them too, so with LEAVES_ROW_ENDS that kernel works out the cells near those ends again. */
#include "kernels/stencil/stencil.h"

#pragma options ACROSS GROUP LEAD LEAVES_EDGES LEAVES_ROW_ENDS ROWS UNROLL

/* Asks for a vector that is LEAD - 1 planes short of being loaded. It takes no register, and
 * nothing waits for it. */
INLINE void call_ahead(const struct stencil *s, struct fields f, int c, const place_t *at,
                       place_t end)
{
#if PTX && LEAD > 1
    index_t offset;
    if (at[0] + LEAD - 1 < end &&
        locate(s, f, at, 0, (USES(c, 0) ? RADIUS : 0) + LEAD - 1, &offset))
        asm volatile("prefetch.global.L2 [%0];" : : "l"(f.in + c * s->in_step + offset));
#endif
}

/* read_line along z. The line of a cell that is left to stencil_edges is not used, so it may as
 * well be one that needs no check of each place. */
INLINE void read_row(const struct stencil *s, struct fields f, int c, const place_t *at,
                     vector middle, vector *line)
{
    if (!LEAVES_ROW_ENDS || !USES(c, 2)) {
        read_line(s, f, c, at, 2, middle, line);
        return;
    }
    const place_t start[] = {at[0], at[1], clamp(at[2] - RADIUS, (place_t)0, SIZE(2) - LINE)};
    index_t offset;
    locate(s, f, start, 2, 0, &offset);
    global const STORED(IN) *from = f.in + c * s -> in_step + offset;
    UNROLLED (k, LINE)
        line[k] = k == RADIUS ? middle : load_one(from + k);
}

/* Zeros, for those of a work-item's cells that only fill out the bricks. */
INLINE void write_padding(const struct stencil *s, struct fields f, const place_t *at)
{
    const place_t end = min(at[0] + (place_t)s->axes[0].tile, PADDED(0));
    place_t cell[] = {is_inside(s, at) ? SIZE(0) : at[0], 0, at[2]};
    for (; cell[0] < end && cell[2] < PADDED(2); cell[0]++)
        for (cell[1] = at[1]; cell[1] < min(at[1] + ROWS, PADDED(1)); cell[1]++)
            UNROLLED (o, OUTPUTS)
                put_vector(0, output_at(s, f, o, cell));
}

kernel GROUP_OF(GROUP) void stencil_pencil(STENCIL_PARAMETERS)
{
    const struct stencil *s = &stencil;
    place_t at[3];
    struct fields f = find_tile(s, (struct fields){in, out}, s->first + get_group_id(0), at);
    f.leaves_edges = LEAVES_EDGES;
    f.starts_inside = true;
    at[1] += (uint)get_local_id(0) / ACROSS * ROWS;
    at[2] += (uint)get_local_id(0) % ACROSS * VECTOR;
    if (BRICKS)
        write_padding(s, f, at);
    if (!is_inside(s, at))
        return;
    if (!BRICKS)
        at[1] = min(at[1], SIZE(1) - ROWS);

    place_t own[ROWS][3];
    UNROLLED (row, ROWS)
        UNROLLED (a, 3)
            own[row][a] = at[a] + (a == 1) * row;
    vector planes[ROWS][INPUTS][LINE];
    UNROLLED (row, ROWS)
        UNROLLED (c, INPUTS)
            UNROLLED (k, LINE - 1)
                planes[row][c][k + 1] = read_vector(s, f, c, own[row], 0, k - RADIUS);
    const place_t end = min(at[0] + (place_t)s->axes[0].tile, SIZE(0));
    health_t health = 0;
#pragma unroll UNROLL
    for (; at[0] < end; at[0]++) {
        /* Every load goes out before the first is needed. */
        vector columns[INPUTS][LINE + ROWS - 1], rows[ROWS][INPUTS][LINE];
        UNROLLED (c, INPUTS) {
            UNROLLED (row, ROWS) {
                own[row][0] = at[0];
                vector *line = planes[row][c];
                call_ahead(s, f, c, own[row], end);
                UNROLLED (k, LINE - 1)
                    line[k] = line[k + 1];
                line[LINE - 1] = read_vector(s, f, c, own[row], 0, RADIUS);
                columns[c][RADIUS + row] =
                    USES(c, 0) ? line[RADIUS] : read_vector(s, f, c, own[row], 0, 0);
            }
            UNROLLED (k, LINE + ROWS - 1)
                if (k < RADIUS || k >= RADIUS + ROWS)
                    columns[c][k] = read_vector(s, f, c, at, 1, k - RADIUS);
            UNROLLED (row, ROWS)
                read_row(s, f, c, own[row], columns[c][RADIUS + row], rows[row][c]);
        }
        UNROLLED (row, ROWS) {
            vector totals[OUTPUTS] = {0};
            UNROLLED (c, INPUTS) {
                if (USES(c, 0))
                    add_terms(s, f, c, own[row], 0, planes[row][c], totals);
                if (USES(c, 1))
                    add_terms(s, f, c, own[row], 1, columns[c] + row, totals);
                if (USES(c, 2))
                    add_terms(s, f, c, own[row], 2, rows[row][c], totals);
            }
            write_totals(s, f, own[row], totals, &health);
        }
    }
    report_health(&stencil, health, not_finite);
}

/* From the cells at one end of a line, counted from that end, the derivative at cell e. */
#define ONE_SIDED_AT(total, window, e)                                                             \
    UNROLLED (j, WINDOW)                                                                           \
    total = fma(s->edge[e][j], window[j] - window[e], total)

INLINE void add_to_output(const struct stencil *s, struct fields f, int c, const place_t *at, int a,
                          vector derivative, health_t *health)
{
    UNROLLED (o, OUTPUTS)
        if (SIGN(o, c, a)) {
            global vector *to = (global vector *)output_at(s, f, o, at);
            *to = noted(health, fma(SIGN(o, c, a) * s->scale[a], derivative, *to));
        }
}

INLINE void add_edge_across(const struct stencil *s, struct fields f, int c, place_t *at, int a,
                            bool far, health_t *health)
{
    vector window[WINDOW];
    UNROLLED (j, WINDOW) {
        at[a] = FROM_EDGE(far, a, j);
        window[j] = read_vector(s, f, c, at, a, 0);
    }
    UNROLLED (e, RADIUS) {
        vector total = 0;
        ONE_SIDED_AT(total, window, e);
        at[a] = FROM_EDGE(far, a, e);
        add_to_output(s, f, c, at, a, MIRRORED(far, total), health);
    }
}

INLINE vector turned(bool far, vector x)
{
    vector y;
    UNROLLED (lane, VECTOR)
        LANE(REAL, y, lane) = far ? LANE(REAL, x, VECTOR - 1 - lane) : LANE(REAL, x, lane);
    return y;
}

#define WINDOW_VECTORS ((WINDOW + VECTOR - 1) / VECTOR)

INLINE void add_edge_along(const struct stencil *s, struct fields f, int c, place_t *at, bool far,
                           health_t *health)
{
    REAL window[WINDOW_VECTORS * VECTOR];
    UNROLLED (v, WINDOW_VECTORS) {
        at[2] = FROM_EDGE(far, 2, v * VECTOR + (far ? VECTOR - 1 : 0));
        vector cells = turned(far, read_vector(s, f, c, at, 2, 0));
        UNROLLED (lane, VECTOR)
            window[v * VECTOR + lane] = LANE(REAL, cells, lane);
    }
    UNROLLED (v, SIDE_VECTORS) {
        vector totals = 0;
        UNROLLED (lane, VECTOR)
            if (v * VECTOR + lane < RADIUS)
                ONE_SIDED_AT(LANE(REAL, totals, lane), window, v * VECTOR + lane);
        at[2] = FROM_EDGE(far, 2, v * VECTOR + (far ? VECTOR - 1 : 0));
        add_to_output(s, f, c, at, 2, turned(far, MIRRORED(far, totals)), health);
    }
}

INLINE void redo_row_end(const struct stencil *s, struct fields f, place_t *at, bool far,
                         health_t *health)
{
    f.interior = false, f.starts_inside = true;
    vector totals[RADIUS][OUTPUTS] = {{0}};
    UNROLLED (e, RADIUS) {
        at[2] = FROM_EDGE(far, 2, e);
        add_all_terms(s, f, at, totals[e]);
    }
    UNROLLED (e, RADIUS) {
        at[2] = FROM_EDGE(far, 2, e);
        write_totals(s, f, at, totals[e], health);
    }
}

/* One work-item for each end of each line along `axis`, which has two tiles. */
kernel void stencil_edges(STENCIL_PARAMETERS, uint axis)
{
    const struct stencil *s = &stencil;
    if (s->first + get_global_id(0) >= s->end)
        return;
    place_t at[3];
    struct fields f = find_tile(s, (struct fields){in, out}, s->first + get_global_id(0), at);
    if (BRICKS && !is_inside(s, at))
        return;
    f.interior = true;
    health_t health = 0;
    UNROLLED (a, 3) {
        const bool far = at[a] > 0;
        if (a == axis && a == 2 && LEAVES_ROW_ENDS && BOUNDARY(2) != ONE_SIDED)
            redo_row_end(s, f, at, far, &health);
        UNROLLED (c, BOUNDARY(a) == ONE_SIDED ? INPUTS : 0) {
            if (a == axis && USES(c, a) && a < 2)
                add_edge_across(s, f, c, at, a, far, &health);
            else if (a == axis && USES(c, a))
                add_edge_along(s, f, c, at, far, &health);
        }
    }
    report_health(&stencil, health, not_finite);
}
