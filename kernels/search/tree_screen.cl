/* The k nearest points in a tree, by a screen in float32. A walk finds HELD of them, and holds a
 * few more, in case of ties. Those that rounding could have misplaced are put in order in float64.
 * If even the last that is held may belong among them, the query is marked as `ambiguous`, for
 * tree.cl to answer.
 *
 * A key is a total whose low bits give way to the number of a slot, which has the point's place in
 * the tree. So only keys move as the list is kept in order. */
#include "kernels/search/tree_rough.h"

#define SLOTS (HELD + EXTRA_SLOTS)
#define SLOT_BITS (2U * HELD - 1)
#define PARTS (SLOTS / 8)

struct found {
    uint8 keys[PARTS]; /* in order. Where fewer are wanted, the first are 0 */
    float floor;       /* lower totals are of points that have been written */
    uint written;
};

struct finder {
    words turns[TREE_LEVELS]; /* a bound's high bits, and its lane */
    struct rough_point q;
    float edge; /* only lower totals matter */
};

#include "kernels/search/tree_walk.h"

#define KEY(n) LANE(uint, found->keys[(n) / 8], (n) % 8)
#define LEAST_TOTAL(key) as_float((key) & ~SLOT_BITS)
/* A point with this total or more is further than the key's. */
#define LIMIT(key) clear_of(as_float((key) | SLOT_BITS))
#define EDGE LEAST(LIMIT(KEY(HELD - 1)), LEAST_TOTAL(KEY(SLOTS - 1)))

INLINE void begin_work(const struct scene *s, struct finder *f)
{
}
INLINE void end_work(const struct scene *s, struct finder *f)
{
}

INLINE void empty_list(const struct scene *s, struct found *found)
{
    UNROLLED (part, PARTS) {
        const uint8 slots = NUMBERS_TO_8 + 8 * part;
        found->keys[part] =
            slots < spare_places(s, found->written) ? 0 : (as_uint(FLT_MAX) & ~SLOT_BITS) | slots;
    }
}

INLINE void begin_query(const struct scene *s, struct found *found)
{
    prefetch_answers(s);
    found->floor = 0, found->written = 0;
    empty_list(s, found);
}

INLINE void take_up(const struct scene *s, struct finder *f, const struct found *found)
{
    f->q = rough_point_of(s->q);
    f->edge = EDGE;
}

INLINE uint open_node(const struct scene *s, struct finder *f, struct found *found,
                      struct node node, bool reopens)
{
    const floats bounds =
        CONVERT(float, WIDTH)(rough_box_totals(node.boxes, s->period, f->q, false));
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

/* The newcomer takes the last one's slot. Each place in the list keeps its key, or takes the
 * newcomer's, or takes that of the place before it. */
INLINE void insert(const struct scene *s, struct found *found, float total, uint place)
{
    const uint last = KEY(SLOTS - 1), key = (as_uint(total) & ~SLOT_BITS) | (last & SLOT_BITS);
    if (key < last)
        SLOT(s, last & SLOT_BITS) = place;
    uint key_before = 0;
    UNROLLED (part, PARTS) {
        const uint8 keys = found->keys[part];
        found->keys[part] = min(keys, max((uint8)(key_before, keys.s0123, keys.s456), (uint8)key));
        key_before = keys.s7;
    }
}

INLINE bool visit_leaf(const struct scene *s, struct finder *f, struct found *found, uint leaf)
{
    const floats totals =
        CONVERT(float, WIDTH)(rough_leaf_totals(LEAF_AT(s->points, leaf), s->period, f->q));
    const words rows = load_lowest(s->lowest, leaf);
    for (uint near = WORD_BITS((totals < f->edge) & (totals >= found->floor) & (rows != NO_ROW) &
                               (rows != s->self));
         near; near &= near - 1) {
        const uint lane = first_bit(near);
        insert(s, found, PICK_LANE(float, totals, lane), leaf * WIDTH + lane);
    }
    f->edge = EDGE;
    return true;
}

INLINE struct pair measure_slot(const struct scene *s, uint slot)
{
    const uint place = SLOT(s, slot);
    global const STORED(B) *point = LEAF_AT(s -> points, place / WIDTH) + place % WIDTH;
    return (struct pair){FROM_SIZE(distance_to(s, point)), 0, s->lowest[place]};
}

/* Leaves the slots from `spare` up to HELD with the neighbours, in order of rank. */
INLINE void rank_slots(const struct scene *s, const struct found *found, uint spare)
{
    uint places[SLOTS], first_doubt = SLOTS, past_doubt = 0;
    UNROLLED (n, SLOTS) {
        places[n] = SLOT(s, KEY(n) & SLOT_BITS);
        if (n > spare && LEAST_TOTAL(KEY(n)) < LIMIT(KEY(n < 1 ? 0 : n < HELD ? n - 1 : HELD - 1)))
            first_doubt = min(first_doubt, (uint)n), past_doubt = n + 1;
    }
    UNROLLED (n, SLOTS)
        SLOT(s, n) = places[n];
    for (uint n = first_doubt; n < past_doubt; n++) {
        const uint place = SLOT(s, n);
        const struct pair own = measure_slot(s, n);
        uint to = n;
        for (; to > spare && pair_is_before(own, measure_slot(s, to - 1)); to--)
            SLOT(s, to) = SLOT(s, to - 1);
        SLOT(s, to) = place;
    }
}

/* Each of a GPU's work-items writes to a place of its own, so wide stores make fewer requests. */
struct four_rows {
    long of[4];
} __attribute__((aligned(16)));
struct four_distances {
    STORED(OUT) of[4];
} __attribute__((aligned(16)));

INLINE void write_slots(const struct scene *s, uint slot, ulong at)
{
    for (; GPU && s->w.k % 4 == 0 && slot < HELD; slot += 4, at += 4) {
        struct four_rows rows;
        struct four_distances distances;
        UNROLLED (n, 4) {
            const struct pair next = measure_slot(s, slot + n);
            rows.of[n] = next.row, distances.of[n] = F64_AS(OUT, next.key);
        }
        *(global struct four_rows *)(s->index + at) = rows;
        if (s->distance)
            *(global struct four_distances *)(s->distance + at) = distances;
    }
    for (; slot < HELD; slot++, at++) {
        const struct pair next = measure_slot(s, slot);
        s->index[at] = next.row;
        if (s->distance)
            s->distance[at] = F64_AS(OUT, next.key);
    }
}

/* The next walk goes by totals alone, so there must be a clear gap before it. */
INLINE bool end_walk(const struct scene *s, struct finder *f, struct found *found)
{
    const uint spare = spare_places(s, found->written);
    const bool is_last = found->written + HELD - spare == s->w.k;
    found->floor = LIMIT(KEY(HELD - 1));
    const bool is_ambiguous = LEAST_TOTAL(is_last ? KEY(SLOTS - 1) : KEY(HELD)) < found->floor;
    const bool has_copies = LEAST_TOTAL(KEY(SLOTS - 1)) == 0;
    s->ambiguous[s->query] = !is_ambiguous ? false : has_copies ? ASKS_ALONE : ASKS;
    if (is_ambiguous) {
        atomic_inc(&s->tally->ambiguous);
        if (has_copies)
            atomic_inc(&s->tally->alone);
        return true;
    }
    rank_slots(s, found, spare);
    write_slots(s, spare, s->query * s->w.k + found->written);
    found->written += HELD;
    empty_list(s, found);
    return is_last;
}
