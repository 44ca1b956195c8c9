/* For a grid in F order, whose axes are taken in reverse: the input runs along axis 2, and the
 * output along axis 0. A group works out a tile along the one, and writes it along the other.
 * No tile is larger than the grid, and those at its far ends step back and do some cells again.
 * On a CPU a group takes several tiles in turn along axis 0, as deep as `axes[0].tile` in all. */
#include "kernels/primitives/transpose.h"
#include "kernels/stencil/stencil.h"

#pragma options GROUP TILE_0 TILE_1 TILE_2

#define VECTORS (TILE_2 / VECTOR)
#define PITCH (TILE_1 * TILE_2 + (GPU ? 1 : VECTOR)) /* keeps a column out of one bank or set */
#define FOR_SHARE(i, count) for (uint i = get_local_id(0); i < (count); i += GROUP)

#if GPU
#define SPACE local

INLINE void fill_tile(const struct stencil *s, struct fields f, const place_t *corner,
                      SPACE REAL (*tile)[TILE_0][PITCH])
{
#pragma unroll 2
    FOR_SHARE (i, TILE_0 * TILE_1 * VECTORS) {
        const uint plane = i / (TILE_1 * VECTORS), cell = i % (TILE_1 * VECTORS) * VECTOR;
        const place_t at[] = {corner[0] + plane, corner[1] + cell / TILE_2,
                              corner[2] + cell % TILE_2};
        vector totals[OUTPUTS] = {0};
        add_all_terms(s, f, at, totals);
        UNROLLED (o, OUTPUTS)
            WIDE(vstore, VECTOR)(totals[o], 0, tile[o][plane] + cell);
    }
}
#else
#define SPACE private
/* How many components before `c` have a derivative along `a`. */
#define SLOT(c, a) (((c) > 0 && USES(0, a)) + ((c) > 1 && USES(1, a)) + ((c) > 2 && USES(2, a)))
#define SLOTS(a) (SLOT(3, a) ? SLOT(3, a) : 1)

/* The cells that are in reach along each axis, with what the boundary puts beyond the grid. Reading
 * a component that alternates takes three loads and two shuffles, so each axis does it only once.
 */
struct copies {
    vector planes[SLOTS(0)][TILE_1][LINE][VECTORS], rows[SLOTS(1)][LINE][VECTORS]; /* rings */
    vector cells[SLOTS(2)][SIDE_VECTORS + VECTORS + SIDE_VECTORS];
};

/* The copy of the row that is k - RADIUS along `a` from this one, or for axis 2 of this one. `done`
 * counts the planes that the rings have been through, and the rows of this plane. */
INLINE vector *copy_of(struct copies *copies, int c, const uint *done, int a, int k)
{
    return a == 0   ? copies->planes[SLOT(c, 0)][done[1]][(done[0] + k) % LINE]
           : a == 1 ? copies->rows[SLOT(c, 1)][(done[1] + k) % LINE]
                    : copies->cells[SLOT(c, 2)] + SIDE_VECTORS;
}

/* Vector `v` of the row that is `shift` along `a` from the one that starts at `at`. */
INLINE vector read_in_row(const struct stencil *s, struct fields f, int c, const place_t *at, int a,
                          int shift, int v)
{
    index_t offset;
    const bool present = locate(s, f, at, a, shift, &offset);
    global const STORED(IN) *from = f.in + c * s -> in_step + offset + v * VECTOR * APART;
    UNROLLED (part, a < 2 ? APART : 0)
        PREFETCH(from + s->axes[0].stride + part * VECTOR);
    return present ? load_vector(from) : 0;
}

/* Copies all that a row needs but the newest row of each ring, which is read amid the arithmetic so
 * that the wait for memory is hidden. */
INLINE void start_row(const struct stencil *s, struct fields f, int c, const place_t *at,
                      const uint *done, struct copies *copies)
{
    UNROLLED (a, 2)
#pragma nounroll
        for (int k = 0; USES(c, a) && done[a] == 0 && k < LINE - 1; k++)
#pragma nounroll
            for (int v = 0; v < VECTORS; v++)
                copy_of(copies, c, done, a, k)[v] = read_in_row(s, f, c, at, a, k - RADIUS, v);
    if (!USES(c, 2))
        return;
    vector *row = copy_of(copies, c, done, 2, 0);
#pragma nounroll
    for (int v = 0; v < VECTORS; v++)
        row[v] = read_in_row(s, f, c, at, 2, 0, v);
    vector before[SIDE_VECTORS] = {0},
           after[SIDE_VECTORS] = {0}; /* stored whole, as they are read */
    UNROLLED (k, RADIUS) {
        LANE(REAL, before, SIDE_VECTORS * VECTOR - 1 - k) = read_one(s, f, c, at, 2, -1 - k);
        LANE(REAL, after, k) = read_one(s, f, c, at, 2, TILE_2 + k);
    }
    UNROLLED (v, SIDE_VECTORS)
        row[v - SIDE_VECTORS] = before[v], row[VECTORS + v] = after[v];
}

/* As read_line, for vector `v` of that row. */
INLINE void line_from_copies(const struct stencil *s, struct fields f, int c, const place_t *at,
                             const uint *done, struct copies *copies, int a, int v, vector *line)
{
    if (a < 2) {
        copy_of(copies, c, done, a, LINE - 1)[v] = read_in_row(s, f, c, at, a, RADIUS, v);
        UNROLLED (k, LINE)
            line[k] = copy_of(copies, c, done, a, k)[v];
        return;
    }
    REAL row[VECTOR + 2 * RADIUS];
    UNROLLED (n, 2 * SIDE_VECTORS + 1)
        put_in_row(row, n - SIDE_VECTORS, copy_of(copies, c, done, 2, 0)[v + n - SIDE_VECTORS]);
    line_from_row(row, line);
}

INLINE void fill_row(const struct stencil *s, struct fields f, const place_t *at, const uint *done,
                     struct copies *copies, REAL (*tile)[TILE_0][PITCH], health_t *health)
{
    f.starts_inside = true;
    UNROLLED (c, INPUTS)
        start_row(s, f, c, at, done, copies);
#pragma nounroll
    for (int v = 0; v < VECTORS; v++) {
        const place_t here[] = {at[0], at[1], at[2] + v * VECTOR};
        vector totals[OUTPUTS] = {0}, line[LINE];
        UNROLLED (c, INPUTS)
            UNROLLED (a, 3)
                if (USES(c, a)) {
                    line_from_copies(s, f, c, at, done, copies, a, v, line);
                    add_terms(s, f, c, here, a, line, totals);
                }
        UNROLLED (o, OUTPUTS)
            ((vector *)tile[o][done[0] % TILE_0])[done[1] * VECTORS + v] = noted(health, totals[o]);
    }
}
#endif

#if !GPU && VECTOR >= 8 && TILE_0 >= VECTOR
INLINE void write_tile(const struct stencil *s, global REAL *out, REAL (*tile)[PITCH],
                       health_t *health)
{
    for (uint x = 0; x < TILE_2; x += VECTOR)
        for (uint y = 0; y < TILE_1; y++) {
            vector turned[VECTOR][TILE_0 / VECTOR];
            for (uint n = 0; n < TILE_0 / VECTOR; n++) {
                vector square[VECTOR];
                UNROLLED (i, VECTOR)
                    square[i] = *(vector *)(tile[n * VECTOR + i] + y * TILE_2 + x);
                TRANSPOSE(REAL, VECTOR, square);
                UNROLLED (i, VECTOR)
                    turned[i][n] = square[i];
            }
            for (uint i = 0; i < VECTOR; i++)
                UNROLLED (n, TILE_0 / VECTOR)
                    put_vector(turned[i][n], out + y * s->axes[1].out_stride +
                                                 (x + i) * s->axes[2].out_stride + n * VECTOR);
        }
}
#else
INLINE void write_tile(const struct stencil *s, global REAL *out, SPACE REAL (*tile)[PITCH],
                       health_t *health)
{
#pragma unroll 4
    FOR_SHARE (i, TILE_0 * TILE_1 * TILE_2) {
        const uint plane = i % TILE_0, y = i / TILE_0 % TILE_1, x = i / TILE_0 / TILE_1;
        out[plane + y * (index_t)s->axes[1].out_stride + x * (index_t)s->axes[2].out_stride] =
            tile[plane][y * TILE_2 + x];
#if GPU /* where fill_tile has no registers to spare */
        *health |= !(fabs(tile[plane][y * TILE_2 + x]) < INFINITY);
#endif
    }
}
#endif

kernel GROUP_OF(GROUP) void stencil_turned(STENCIL_PARAMETERS)
{
    SPACE REAL tile[OUTPUTS][TILE_0][PITCH] __attribute__((aligned(64)));
    const struct stencil *s = &stencil;
    place_t corner[3];
    struct fields f = find_tile(s, (struct fields){in, out}, s->first + get_group_id(0), corner);
    health_t health = 0;
#if GPU
    bool clear = true;
    UNROLLED (a, 3) {
        corner[a] = min(corner[a], SIZE(a) - BY_AXIS(TILE, a));
        clear &= is_clear(s, a, corner[a], corner[a] + BY_AXIS(TILE, a));
        f.out += corner[a] * s->axes[a].out_stride;
    }
    if (clear)
        fill_tile(s, (struct fields){f.in, f.out, true}, corner, tile);
    else
        fill_tile(s, f, corner, tile);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int o = 0; o < OUTPUTS; o++)
        write_tile(s, f.out + o * s->out_step, tile[o], &health);
#else
    struct copies copies;
    const place_t end = min(corner[0] + (place_t)s->axes[0].tile, SIZE(0));
    UNROLLED (a, 3)
        corner[a] = min(corner[a], SIZE(a) - BY_AXIS(TILE, a));
    f.out += corner[1] * s->axes[1].out_stride + corner[2] * s->axes[2].out_stride;
    for (place_t x = corner[0]; x < end; x += TILE_0) {
        if (x > end - TILE_0) /* the rings start again */
            x = corner[0] = end - TILE_0;
        for (uint i = 0; i < TILE_0 * TILE_1; i++) {
            const uint done[] = {x - corner[0] + i / TILE_1, i % TILE_1};
            const place_t at[] = {corner[0] + done[0], corner[1] + done[1], corner[2]};
            fill_row(s, f, at, done, &copies, tile, &health);
        }
        for (int o = 0; o < OUTPUTS; o++)
            write_tile(s, f.out + x * s->axes[0].out_stride + o * s->out_step, tile[o], &health);
    }
#endif
    report_health(&stencil, health, not_finite);
}
