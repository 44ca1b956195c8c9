/* The k nearest points in a tree, by a screen in float32. Points and queries are floats, and k is
 * at most HELD. A query's neighbours are then measured in float64, and it is marked as `ambiguous`,
 * for tree.cl to answer, if rounding could have changed which they are or their order. */
#include "kernels/search/tree.h"

#define PARTS (HELD / 8)

struct found {
    /* In order of total. Where fewer are wanted, the first are minus infinity. */
    float8 totals[PARTS];
    uint8 places[PARTS];
    float runner_up; /* the least total that has been pushed out, or kept out */
};

struct finder {
    words turns[TREE_LEVELS]; /* a bound's high bits, and its lane */
    float at[COLUMNS];
    float edge; /* only lower totals matter */
};

#include "kernels/search/tree_walk.h"

typedef WIDE(float, WIDTH) floats;

/* Each of these is one instruction on its kind of device. No total is NaN. */
#define LEAST(x, y) (GPU ? fmin(x, y) : LESSER(x, y))
#define MOST(x, y) (GPU ? fmax(x, y) : GREATER(x, y))
#define WORST(found) ((found)->totals[PARTS - 1].s7)

/* A point with this total or more is further in float64 too than all that are held. */
INLINE float limit_of(const struct found *found)
{
    return WORST(found) * (1 + (2 * COLUMNS + 8) * 0x1p-23f) + 0x1p-120f;
}

/* As with total_of, a box and a point take the same monotonic steps. */
INLINE floats add_column(floats total, floats apart)
{
    return METRIC == CHEBYSHEV   ? MOST(total, fabs(apart))
           : METRIC == MANHATTAN ? total + fabs(apart)
                                 : fma(apart, apart, total);
}

INLINE void begin_work(const struct scene *s, struct finder *f)
{
}
INLINE void end_work(const struct scene *s, struct finder *f)
{
}

INLINE void begin_query(const struct scene *s, struct found *found)
{
    prefetch_answers(s);
    UNROLLED (part, PARTS) {
        found->totals[part] =
            NUMBERS_TO_8 + 8 * part < HELD - (uint)s->w.k ? (float8)-INFINITY : (float8)INFINITY;
        found->places[part] = 0;
    }
    found->runner_up = INFINITY;
}

INLINE void take_up(const struct scene *s, struct finder *f, const struct found *found)
{
    UNROLLED (c, COLUMNS)
        f->at[c] = f64_to_float(s->q.at[c]);
    f->edge = LEAST(limit_of(found), found->runner_up);
}

INLINE uint open_node(const struct scene *s, struct finder *f, struct found *found,
                      struct node node, bool reopens)
{
    floats bounds = 0;
    UNROLLED (c, COLUMNS) {
        const floats below = FETCH_ALIGNED(float, WIDTH, node.boxes + c * WIDTH) - f->at[c];
        const floats above =
            f->at[c] - FETCH_ALIGNED(float, WIDTH, node.boxes + (COLUMNS + c) * WIDTH);
        const floats outside = MOST(below, above);
        bounds = add_column(bounds, MOST((floats)0, outside));
    }
    f->turns[node.level] = (WIDE(as_uint, WIDTH)(bounds) & ~(WIDTH - 1)) | LANE_NUMBERS;
    return WORD_BITS((bounds < f->edge) & (load_lowest(s->lowest, node.number) != NO_ROW));
}

INLINE uint choose_lane(const struct scene *s, struct finder *f, const struct found *found,
                        struct node node, uint *pending)
{
    const uint turn = first_turn(f->turns[node.level], *pending), lane = turn % WIDTH;
    const bool is_near = as_float(turn - lane) < f->edge;
    *pending = is_near ? *pending & ~(1 << lane) : 0;
    return is_near ? lane : WIDTH;
}

/* Each place keeps what it has, or takes the newcomer, or takes what the place before it had. */
INLINE void insert(struct found *found, float total, uint place)
{
    found->runner_up = LEAST(found->runner_up, MOST(WORST(found), total));
    float total_before = -INFINITY;
    uint place_before = place;
    UNROLLED (part, PARTS) {
        const float8 totals = found->totals[part];
        const uint8 places = found->places[part], pushed = totals <= total ? (uint8)place : places;
        const float8 before = (float8)(total_before, totals.s0123, totals.s456);
        const float8 taken = MOST(before, (float8)total);
        found->totals[part] = LEAST(totals, taken);
        found->places[part] =
            totals <= total ? places : (uint8)(place_before, pushed.s0123, pushed.s456);
        total_before = totals.s7, place_before = pushed.s7;
    }
}

INLINE bool visit_leaf(const struct scene *s, struct finder *f, struct found *found, uint leaf)
{
    floats totals = 0;
    UNROLLED (c, COLUMNS)
        totals = add_column(
            totals, FETCH_ALIGNED(float, WIDTH, LEAF_AT(s->points, leaf) + c * WIDTH) - f->at[c]);
    const words rows = load_lowest(s->lowest, leaf);
    for (uint near = WORD_BITS((totals < f->edge) & (rows != NO_ROW) & (rows != s->self)); near;
         near &= near - 1) {
        const uint lane = first_bit(near);
        insert(found, PICK_LANE(float, totals, lane), leaf * WIDTH + lane);
    }
    f->edge = LEAST(limit_of(found), found->runner_up);
    return true;
}

/* Each of a GPU's work-items writes to a place of its own, so wide stores make fewer requests. */
struct four_rows {
    long of[4];
} __attribute__((aligned(16)));
struct four_distances {
    STORED(OUT) of[4];
} __attribute__((aligned(16)));

INLINE bool end_walk(const struct scene *s, struct finder *f, struct found *found)
{
    const uint spare = HELD - s->w.k;
    bool is_sure = limit_of(found) <= found->runner_up && limit_of(found) < INFINITY;
    struct pair last = {F64(-1)};
    struct four_rows rows;
    struct four_distances distances;
    UNROLLED (n, HELD) {
        if (n < spare)
            continue;
        const uint place = LANE(uint, found->places[n / 8], n % 8);
        global const float *point = LEAF_AT(s->points, place / WIDTH) + place % WIDTH;
        float64 total = F64(0);
        UNROLLED (c, COLUMNS)
            total = take_64(total, F64(point[c * WIDTH]), s->q.at[c]);
        const struct pair next = {finish(total), 0, s->lowest[place]};
        is_sure &= pair_is_before(last, next);
        last = next;
        const ulong at = s->query * s->w.k + n - spare;
        rows.of[n % 4] = next.row;
        distances.of[n % 4] = F64_AS(OUT, next.key);
        if (!GPU || spare % 4) {
            s->index[at] = rows.of[n % 4];
            if (s->distance)
                s->distance[at] = distances.of[n % 4];
        } else if (n % 4 == 3) {
            *(global struct four_rows *)(s->index + at - 3) = rows;
            if (s->distance)
                *(global struct four_distances *)(s->distance + at - 3) = distances;
        }
    }
    s->ambiguous[s->query] = !is_sure;
    if (!is_sure)
        atomic_inc(&s->tally->ambiguous);
    return true;
}
