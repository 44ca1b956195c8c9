/* For turned.cl on a CPU: fills a row of a tile, from copies of the cells that are in reach. */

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
