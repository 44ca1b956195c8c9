/* The one description of a stencil, which every variant shares. The host's half is
 * daemon/ops/stencil/stencil.h.
 *
 * An operator is a sum of terms: out[o] = the sum of SIGN(o, c, a) times the derivative of in[c]
 * along axis a. A derivative is of DEGREE 1 or 2, and reaches RADIUS cells to each side. A cell's
 * offset is a sum of one part for each axis, in bricks as in a row-major grid. Work-items take
 * VECTOR cells along the last axis at a time. IN is the input's tag, and REAL the type of the
 * arithmetic. */
#include "kernels/primitives/addressing.h"
#include "kernels/stencil/args.h"

#pragma options REAL
#pragma options APART BLOCK_0 BLOCK_1 BLOCK_2 BOUNDARY_0 BOUNDARY_1 BOUNDARY_2 BRICKS DEGREE IN
#pragma options INPUTS MINUS OUTPUTS PLUS RADIUS RAGGED STREAMS VECTOR

#define TERM(mask, o, c, a) ((int)((mask) >> (9 * (o) + 3 * (c) + (a)) & 1))
#define SIGN(o, c, a) (TERM(PLUS, o, c, a) - TERM(MINUS, o, c, a))
#define USES(c, a) (SIGN(0, c, a) || SIGN(1, c, a) || SIGN(2, c, a))

#define BY_AXIS(name, a) ((a) == 0 ? name##_0 : (a) == 1 ? name##_1 : name##_2)
#define BOUNDARY(a) BY_AXIS(BOUNDARY, a)
#define BLOCK(a) BY_AXIS(BLOCK, a)

#define LINE (2 * RADIUS + 1)
#define WINDOW (2 * RADIUS + DEGREE) /* the cells of a one-sided derivative */
#define SIDE_VECTORS ((RADIUS + VECTOR - 1) / VECTOR)

#if NARROW
typedef int place_t;
#else
typedef long place_t;
#endif
typedef WIDE(REAL, VECTOR) vector;
#if GPU
#define FETCH FETCH_ALIGNED
#else
#define FETCH FETCH_UNALIGNED
#endif
DEFINE_LOAD(load_run, IN, REAL, VECTOR, FETCH)
DEFINE_LOAD(load_one, IN, REAL, 1, FETCH)

/* In F order a vector field's components alternate, so cells along the last axis are APART. */
INLINE vector load_vector(global const STORED(IN) * from)
{
    if (APART == 1 || VECTOR == 1)
        return load_run(from);
    vector runs[] = {load_run(from), load_run(from + VECTOR), load_run(from + 2 * VECTOR - 2)};
    vector cells;
    UNROLLED (lane, VECTOR) {
        const int at = 3 * lane + (3 * lane < 2 * VECTOR ? 0 : 2);
        LANE(REAL, cells, lane) = LANE(REAL, runs[at / VECTOR], at % VECTOR);
    }
    return cells;
}

struct fields {
    global const STORED(IN) *restrict in;
    global REAL *restrict out;
    bool interior; /* no read will leave the grid; a constant, so that the checks compile away */
    bool leaves_edges;  /* likewise: one-sided derivatives count as 0, for a later pass to add */
    bool starts_inside; /* likewise: every read is shifted from a cell that is in the grid */
};

#define STENCIL_PARAMETERS                                                                         \
    global const STORED(IN) *restrict in, global REAL *restrict out, struct stencil stencil,       \
        global ulong *restrict not_finite
#define SIZE(a) ((place_t)s->axes[a].size)
#define PADDED(a) ((place_t)s->axes[a].padded)

/* Sets `corner` to a tile's first cell. Tiles are numbered in row-major order, field by field. */
INLINE struct fields find_tile(const struct stencil *s, struct fields f, index_t tile,
                               place_t *corner)
{
    UNROLLED (i, 3)
        corner[2 - i] = split_index(&tile, s->axes[2 - i].tiles) * (index_t)s->axes[2 - i].tile;
    return (struct fields){f.in + tile * s->in_step, f.out + tile * (OUTPUTS * s->out_step)};
}

INLINE index_t offset_along(const struct stencil *s, int a, index_t i)
{
    const index_t stride = a == 2 ? APART : s->axes[a].stride;
    return BRICKS ? i / BLOCK(a) * (index_t)s->axes[a].block_stride + i % BLOCK(a) * stride
                  : i * stride;
}

INLINE place_t wrapped(place_t i, place_t size)
{
    i += i < 0 ? size : -size;
    return (index_t)i < size ? i : (i % size + size) % size; /* only a short axis divides */
}

INLINE place_t reflected(place_t i, place_t size)
{
    const place_t folded = size > 1 ? wrapped(i + 2 * size - 2, 2 * size - 2) : 0;
    return folded < size ? folded : 2 * size - 2 - folded;
}

/* Either of those, for a place within reach of the axis. With no branch or division, the compiler
 * can take it out of a loop. The shortest period that is used is 2. */
INLINE place_t brought_back(place_t i, place_t size, bool mirrors)
{
    const place_t period = mirrors ? 2 * size - 2 : size;
    UNROLLED (round, (RADIUS + 1) / 2)
        i += (i < 0 ? period : 0) - (i >= period ? period : 0);
    return min((index_t)(mirrors && i >= size ? period - i : i), (index_t)size - 1);
}

/* Finds the cell that is `shift` along axis `a` from `at`, which may be anywhere. False for one
 * that lies outside and has no value: it counts as 0. */
INLINE bool locate(const struct stencil *s, struct fields f, const place_t *at, int a, int shift,
                   index_t *offset)
{
    bool present = true;
    *offset = 0;
    UNROLLED (b, 3) {
        place_t i = at[b] + (b == a ? shift : 0);
        const bool may_leave = !f.interior && !(f.starts_inside && (b != a || shift == 0));
        const bool outside = may_leave && (index_t)i >= SIZE(b);
        if (BOUNDARY(b) == ONE_SIDED && f.starts_inside) /* any value will do, since none is used */
            i = outside ? at[b] : i;
        else if (BOUNDARY(b) != PERIODIC && BOUNDARY(b) != MIRROR)
            present &= !outside;
        else if (may_leave && f.starts_inside)
            i = brought_back(i, SIZE(b), BOUNDARY(b) == MIRROR);
        else if (outside)
            i = BOUNDARY(b) == MIRROR ? reflected(i, SIZE(b)) : wrapped(i, SIZE(b));
        *offset += offset_along(s, b, i);
    }
    return present;
}

#define DEFINE_READ(name, type, load)                                                              \
    INLINE type name(const struct stencil *s, struct fields f, int c, const place_t *at, int a,    \
                     int shift)                                                                    \
    {                                                                                              \
        index_t offset;                                                                            \
        return locate(s, f, at, a, shift, &offset) ? load(f.in + c * s->in_step + offset)          \
                                                   : (type)0;                                      \
    }
DEFINE_READ(read_stored, vector, load_vector)
DEFINE_READ(read_one, REAL, load_one)

/* With RAGGED, a row of bricks ends inside a vector. This clears the lanes past its end. */
INLINE vector trimmed(const struct stencil *s, struct fields f, place_t z, vector cells)
{
    UNROLLED (lane, RAGGED && !f.interior ? VECTOR : 0)
        LANE(REAL, cells, lane) = z + lane < SIZE(2) ? LANE(REAL, cells, lane) : 0;
    return cells;
}

/* Such a row wraps round in the middle of a vector too, and a mirror turns one round. */
INLINE vector read_wrapping(const struct stencil *s, struct fields f, int c, const place_t *at,
                            int shift)
{
    vector cells;
    UNROLLED (lane, VECTOR)
        LANE(REAL, cells, lane) = read_one(s, f, c, at, 2, shift + lane);
    return cells;
}

INLINE vector read_vector(const struct stencil *s, struct fields f, int c, const place_t *at, int a,
                          int shift)
{
    const place_t z = at[2] + (a == 2 ? shift : 0);
    if (((RAGGED && BOUNDARY(2) == PERIODIC) || BOUNDARY(2) == MIRROR) && !f.interior) {
        if (USES(c, 2) && (a == 2 || shift == 0) && (z < 0 || z + VECTOR > SIZE(2)))
            return read_wrapping(s, f, c, at, z - at[2]);
        if ((index_t)z >= SIZE(2)) /* nothing needs it, and wrapped round it would not be aligned */
            return 0;
    }
    const vector cells = read_stored(s, f, c, at, a, shift);
    return BOUNDARY(2) == ZERO ? trimmed(s, f, z, cells) : cells;
}

/* Turns the cells of a row, from RADIUS before a vector to RADIUS after it, into its line. */
INLINE void line_from_row(const REAL *row, vector *line)
{
    UNROLLED (k, LINE)
        UNROLLED (lane, VECTOR)
            LANE(REAL, line[k], lane) = row[k + lane];
}

/* Puts the vector that is `v` vectors from the middle one in its place in such a row. */
INLINE void put_in_row(REAL *row, int v, vector cells)
{
    UNROLLED (lane, VECTOR) {
        const int k = RADIUS + v * VECTOR + lane;
        if (k >= 0 && k < VECTOR + 2 * RADIUS)
            row[k] = LANE(REAL, cells, lane);
    }
}

/* line[k] = the vector that is k - RADIUS cells along axis `a` from `middle`, the one at `at`. */
INLINE void read_line(const struct stencil *s, struct fields f, int c, const place_t *at, int a,
                      vector middle, vector *line)
{
    /* A CPU reads shifted vectors, as it would make single cells into a gather, which is slow. */
    if (a < 2 || VECTOR == 1 || (!GPU && !BRICKS && f.interior && RADIUS > 1)) {
        UNROLLED (k, LINE)
            line[k] = k == RADIUS ? middle : read_vector(s, f, c, at, a, k - RADIUS);
        return;
    }
    REAL row[VECTOR + 2 * RADIUS];
    put_in_row(row, 0, middle);
    if ((GPU || BRICKS) && RADIUS > 1) {
        UNROLLED (v, SIDE_VECTORS) {
            put_in_row(row, -1 - v, read_vector(s, f, c, at, 2, (-1 - v) * VECTOR));
            put_in_row(row, 1 + v, read_vector(s, f, c, at, 2, (1 + v) * VECTOR));
        }
    } else {
        UNROLLED (k, RADIUS) {
            row[k] = read_one(s, f, c, at, 2, k - RADIUS);
            row[RADIUS + VECTOR + k] = read_one(s, f, c, at, 2, VECTOR + k);
        }
    }
    line_from_row(row, line);
}

/* Both kinds of derivative weigh differences, so that an offset in the field costs no digits. A
 * second derivative's are between adjacent cells, which a work-item's other cells need too. */
INLINE vector central(const struct stencil *s, const vector *line)
{
    vector total = 0;
    UNROLLED (k, RADIUS) {
        const vector before = line[RADIUS - 1 - k], after = line[RADIUS + 1 + k];
        const vector gap =
            DEGREE == 1 ? after - before : (after - line[RADIUS + k]) - (line[RADIUS - k] - before);
        total = fma(s->central[k], gap, total);
    }
    return total;
}

/* The far edge is the near one in a mirror, which turns a first derivative round. */
#define MIRRORED(far, derivative) (DEGREE == 1 && (far) ? -(derivative) : (derivative))
#define FROM_EDGE(far, a, j) ((far) ? SIZE(a) - 1 - (j) : (j))

/* Where every cell of the vector is equally near the edge. */
INLINE vector one_sided_across(const struct stencil *s, struct fields f, int c, const place_t *at,
                               int a, vector middle)
{
    const bool far = at[a] >= RADIUS;
    vector total = 0;
    UNROLLED (j, WINDOW) {
        REAL weight = s->edge[0][j]; /* picked, as indexing would put the struct in slow memory */
        UNROLLED (e, RADIUS)
            weight = FROM_EDGE(far, a, e) == at[a] ? s->edge[e][j] : weight;
        const vector cell = read_vector(s, f, c, at, a, FROM_EDGE(far, a, j) - at[a]);
        total = fma(weight, cell - middle, total);
    }
    return MIRRORED(far, total);
}

/* Replaces those lanes of `derivative` that are near one end of the last axis. */
INLINE vector one_sided_along(const struct stencil *s, struct fields f, int c, const place_t *at,
                              bool far, vector derivative)
{
    REAL window[WINDOW];
    UNROLLED (j, WINDOW) {
        const place_t cell[] = {at[0], at[1], FROM_EDGE(far, 2, j)};
        window[j] = read_one(s, f, c, cell, 2, 0);
    }
    UNROLLED (e, RADIUS) {
        REAL total = 0;
        UNROLLED (j, WINDOW)
            total = fma(s->edge[e][j], window[j] - window[e], total);
        UNROLLED (lane, VECTOR)
            if (at[2] + lane == FROM_EDGE(far, 2, e))
                LANE(REAL, derivative, lane) = MIRRORED(far, total);
    }
    return derivative;
}

/* Adds the terms in the derivative of in[c] along `a`, for a vector that is inside the grid. */
INLINE void add_terms(const struct stencil *s, struct fields f, int c, const place_t *at, int a,
                      const vector *line, vector *totals)
{
    vector derivative = central(s, line);
    const bool may_lean = BOUNDARY(a) == ONE_SIDED && !f.interior;
    if (may_lean && f.leaves_edges) {
        UNROLLED (lane, VECTOR)
            if ((index_t)(at[a] + (a == 2 ? lane : 0) - RADIUS) >= SIZE(a) - 2 * RADIUS)
                LANE(REAL, derivative, lane) = 0;
    } else if (may_lean && (a < 2 || VECTOR == 1)) {
        if (at[a] < RADIUS || at[a] >= SIZE(a) - RADIUS)
            derivative = one_sided_across(s, f, c, at, a, line[RADIUS]);
    } else if (may_lean) {
        if (at[2] < RADIUS)
            derivative = one_sided_along(s, f, c, at, false, derivative);
        if (at[2] + VECTOR > SIZE(2) - RADIUS)
            derivative = one_sided_along(s, f, c, at, true, derivative);
    }
    UNROLLED (o, OUTPUTS)
        if (SIGN(o, c, a))
            totals[o] = fma(SIGN(o, c, a) * s->scale[a], derivative, totals[o]);
}

INLINE bool is_inside(const struct stencil *s, const place_t *at)
{
    return at[0] < SIZE(0) && at[1] < SIZE(1) && at[2] < SIZE(2);
}

/* Whether the cells from `from` up to `to` are out of reach of both ends of an axis. */
INLINE bool is_clear(const struct stencil *s, int a, place_t from, place_t to)
{
    return !(USES(0, a) || USES(1, a) || USES(2, a)) ? to <= SIZE(a)
                                                     : from >= RADIUS && to <= SIZE(a) - RADIUS;
}

INLINE global REAL *output_at(const struct stencil *s, struct fields f, int o, const place_t *at)
{
    index_t offset = 0;
    UNROLLED (a, 3)
        offset += offset_along(s, a, at[a]);
    return f.out + o * s->out_step + offset;
}

INLINE void put_vector(vector cells, global REAL *to)
{
    if (GPU || STREAMS)
        STREAM(cells, (global vector *)to);
    else
        WIDE(vstore, VECTOR)(cells, 0, to);
}

/* An overflow leaves an answer that is not finite. A work-item's `health` starts at 0, and stays so
 * until it notes such an answer. Each form takes one instruction for a register of answers. */
#if GPU
typedef bool health_t;
#else
typedef vector health_t;
#endif

INLINE vector noted(health_t *health, vector cells)
{
#if GPU
    UNROLLED (lane, VECTOR)
        *health |= !(fabs(LANE(REAL, cells, lane)) < INFINITY);
#else
    *health = fma(cells, 0, *health);
#endif
    return cells;
}

INLINE void report_health(const struct stencil *s, health_t health, global ulong *not_finite)
{
#if GPU || VECTOR == 1
    if (health != 0)
#else
    if (any(health != 0))
#endif
        *not_finite = s->stamp;
}

INLINE void write_totals(const struct stencil *s, struct fields f, const place_t *at,
                         const vector *totals, health_t *health)
{
    UNROLLED (o, OUTPUTS)
        put_vector(noted(health, trimmed(s, f, at[2], totals[o])), output_at(s, f, o, at));
}

/* With every cell read from the input. */
INLINE void add_all_terms(const struct stencil *s, struct fields f, const place_t *at,
                          vector *totals)
{
    UNROLLED (c, INPUTS) {
        const vector middle = read_vector(s, f, c, at, 0, 0);
        UNROLLED (a, 3)
            if (USES(c, a)) {
                vector line[LINE];
                read_line(s, f, c, at, a, middle, line);
                add_terms(s, f, c, at, a, line, totals);
            }
    }
}

/* The whole answer at one vector. Padding gets 0. */
INLINE void compute_at(const struct stencil *s, struct fields f, const place_t *at,
                       health_t *health)
{
    vector totals[OUTPUTS] = {0};
    if (!BRICKS || f.interior || is_inside(s, at))
        add_all_terms(s, f, at, totals);
    write_totals(s, f, at, totals, health);
}
