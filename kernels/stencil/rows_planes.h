/* For rows.cl: a tile of a row-major grid. A vector runs on from one row to the next, so rows of
 * any length fill it. */

#if NARROW
typedef WIDE(int, VECTOR) places;
#else
typedef WIDE(long, VECTOR) places;
#endif
#define MASK_float int
#define MASK_double long

/* Where a vector's lanes are on one axis. None is before `least` or after `most`. */
struct lanes {
    places at;
    place_t least, most;
};

__attribute__((noinline, cold)) static void load_clamped(global const STORED(IN) * in,
                                                         place_t offset, place_t count, REAL *cells)
{
#pragma nounroll
    for (int lane = 0; lane < VECTOR; lane++)
        cells[lane] = load_one(in + clamp(offset + lane, (place_t)0, count - 1));
}

/* The vector that is `shift` along `a` from the one at `offset`. A lane that this takes off the
 * axis gets some other cell. */
INLINE vector read_shifted(const struct stencil *s, global const STORED(IN) * in, place_t offset,
                           int a, struct lanes lanes, place_t shift)
{
    const bool is_used = a == 2 || (lanes.most + shift >= 0 && lanes.least + shift < SIZE(a));
    offset += offset_along(s, a, is_used ? shift : 0);
    if (a == 0 || (index_t)offset <= (index_t)s->out_step - VECTOR)
        return load_run(in + offset);
    vector cells;
    load_clamped(in, offset, s->out_step, (REAL *)&cells);
    return cells;
}

INLINE bool is_near(const struct stencil *s, int a, struct lanes lanes, bool far)
{
    return far ? lanes.most >= SIZE(a) - RADIUS : lanes.least < RADIUS;
}

/* Along the last axis, asking would cost more than it saves. */
INLINE bool may_hold(int a, struct lanes lanes, place_t place)
{
    return a == 2 || (place >= lanes.least && place <= lanes.most);
}

/* `there` in the lanes that are at a place which the vector may hold, and `elsewhere` in the rest.
 */
INLINE vector where_at(int a, struct lanes lanes, place_t place, vector there, vector elsewhere)
{
    if (a == 0) /* all lanes are in one plane */
        return there;
    return CONVERT(CAT(MASK_, REAL), VECTOR)(lanes.at == place) ? there : elsewhere;
}

/* Gives the lanes near one end the cells that the boundary puts beyond it. */
INLINE void mend_line(const struct stencil *s, global const STORED(IN) * in, place_t offset, int a,
                      struct lanes lanes, bool far, vector *line)
{
    UNROLLED (e, RADIUS) {
        const place_t place = FROM_EDGE(far, a, e);
        if (may_hold(a, lanes, place))
            UNROLLED (k, RADIUS - e) {
                const int shift = far ? e + 1 + k : -e - 1 - k;
                const place_t source = brought_back(place + shift, SIZE(a), BOUNDARY(a) == MIRROR);
                const vector cells =
                    BOUNDARY(a) == ZERO ? 0 : read_shifted(s, in, offset, a, lanes, source - place);
                line[RADIUS + shift] = where_at(a, lanes, place, cells, line[RADIUS + shift]);
            }
    }
}

/* Replaces those lanes of `derivative` that are near one end. */
INLINE vector one_sided_lanes(const struct stencil *s, global const STORED(IN) * in, place_t offset,
                              int a, struct lanes lanes, bool far, const vector *line,
                              vector derivative)
{
    vector gaps[RADIUS + WINDOW]; /* to the cells that are k - RADIUS further from that end */
    UNROLLED (k, RADIUS + WINDOW) {
        const int shift = far ? RADIUS - k : k - RADIUS;
        gaps[k] = (k < LINE ? line[RADIUS + shift] : read_shifted(s, in, offset, a, lanes, shift)) -
                  line[RADIUS];
    }
    UNROLLED (e, RADIUS)
        if (may_hold(a, lanes, FROM_EDGE(far, a, e))) {
            vector total = 0;
            UNROLLED (j, WINDOW)
                total = fma(s->edge[e][j], gaps[RADIUS + j - e], total);
            derivative = where_at(a, lanes, FROM_EDGE(far, a, e), MIRRORED(far, total), derivative);
        }
    return derivative;
}

INLINE vector derivative_of_lanes(const struct stencil *s, global const STORED(IN) * in,
                                  place_t offset, int a, struct lanes lanes)
{
    vector line[LINE];
    if (is_clear(s, a, lanes.least, lanes.most + 1)) {
        UNROLLED (k, LINE)
            line[k] = load_run(in + (place_t)(offset + offset_along(s, a, k - RADIUS)));
        return central(s, line);
    }
    UNROLLED (k, LINE)
        line[k] =
            k == RADIUS ? load_run(in + offset) : read_shifted(s, in, offset, a, lanes, k - RADIUS);
    UNROLLED (far, 2)
        if (BOUNDARY(a) != ONE_SIDED && is_near(s, a, lanes, far))
            mend_line(s, in, offset, a, lanes, far, line);
    vector derivative = central(s, line);
    UNROLLED (far, 2)
        if (BOUNDARY(a) == ONE_SIDED && is_near(s, a, lanes, far))
            derivative = one_sided_lanes(s, in, offset, a, lanes, far, line, derivative);
    return derivative;
}

/* As compute_at, for a vector that starts at `at` and may span rows. */
INLINE void compute_lanes(const struct stencil *s, struct fields f, const place_t *at,
                          const struct lanes *lanes, health_t *health)
{
    const place_t offset = offset_along(s, 0, at[0]) + offset_along(s, 1, at[1]) + at[2];
    vector totals[OUTPUTS] = {0};
    look_ahead(s, f, at);
    UNROLLED (c, INPUTS)
        UNROLLED (a, 3)
            if (USES(c, a)) {
                const vector derivative =
                    derivative_of_lanes(s, f.in + c * s->in_step, offset, a, lanes[a]);
                UNROLLED (o, OUTPUTS)
                    if (SIGN(o, c, a))
                        totals[o] = fma(SIGN(o, c, a) * s->scale[a], derivative, totals[o]);
            }
    write_totals(s, f, at, totals, health);
}

/* To the tiles, a plane is one row of PADDED(2) cells. */
INLINE void take_planes(const struct stencil *s, struct fields f, const place_t *corner,
                        health_t *health)
{
    const place_t length = SIZE(2), end = min(corner[0] + (place_t)s->axes[0].tile, SIZE(0));
    const place_t last = min(corner[2] + (place_t)s->axes[2].tile, PADDED(2)) - VECTOR,
                  first = min(corner[2], last);
    places down, along; /* from the first lane to each, if it starts a row */
    UNROLLED (lane, VECTOR) {
        LANE(place_t, down, lane) = (uint)lane / (uint)min(length, (place_t)VECTOR);
        LANE(place_t, along, lane) = lane - LANE(place_t, down, lane) * length;
    }
    for (place_t x = corner[0]; x < end; x++) {
        place_t at[] = {x, first / length, first % length};
        for (place_t cell = first; cell < last + VECTOR; cell += VECTOR) {
            const bool clear = is_clear(s, 0, x, x + 1) && is_clear(s, 1, at[1], at[1] + 1);
            for (; clear && cell < last && is_clear(s, 2, at[2], at[2] + VECTOR);
                 cell += VECTOR, at[2] += VECTOR)
                compute_clear(s, f, at, health);
            if (cell > last) /* it steps back, and does some cells again */
                at[1] = last / length, at[2] = last % length;
            /* Oclgrind gets a vector comparison wrong when it is made into a number. */
            const places z = at[2] + along, carry = clamp(z - (length - 1), (places)0, (places)1);
            const place_t last_z = at[2] + LANE(place_t, along, VECTOR - 1),
                          last_y = at[1] + LANE(place_t, down, VECTOR - 1) + (last_z >= length);
            const bool spans = last_y > at[1];
            const struct lanes lanes[] = {
                {x, x, x},
                {at[1] + down + carry, at[1], last_y},
                {z < length ? z : z - length, spans ? 0 : at[2], spans ? length - 1 : last_z}};
            compute_lanes(s, f, at, lanes, health);
            at[1] = last_y + (last_z == length - 1);
            at[2] = last_z + 1 - (last_z + 1 >= length ? length : 0);
        }
    }
}
