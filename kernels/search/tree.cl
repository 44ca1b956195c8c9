/* The k nearest points in a tree, nearest boxes first. A walk finds HELD of them, and a larger k
 * takes more walks, each for the points that rank after those of the last. */
#include "kernels/search/tree.h"

#define SLOTS 0
#define PARTS (HELD / 8)
typedef WIDE(SIZE, 8) sizes;

struct found {
    /* In order of rank. Where fewer are wanted, the first are minus infinity. */
    sizes distances[PARTS];
    uint8 rows[PARTS];
    SIZE last_distance; /* of the walk before */
    uint last_row;
    ulong written;
};

struct finder {
    lanes bounds[TREE_LEVELS];
    words turns[TREE_LEVELS]; /* a bound's high bits, and its lane */
    struct edge edge;         /* at the worst that is held */
    SIZE floor;               /* lower totals are of points that have been written */
};

#include "kernels/search/tree_walk.h"

#define WORST_DISTANCE(found) ((found)->distances[PARTS - 1].s7)
#define WORST_ROW(found) ((found)->rows[PARTS - 1].s7)
#define HIGH_WORD(x) ((uint)(as_ulong(x) >> 32))

INLINE void begin_work(const struct scene *s, struct finder *f)
{
}
INLINE void end_work(const struct scene *s, struct finder *f)
{
}

INLINE void empty_list(const struct scene *s, struct found *found)
{
    UNROLLED (part, PARTS) {
        found->distances[part] =
            convert_long8(NUMBERS_TO_8 + 8 * part < spare_places(s, found->written))
                ? (sizes)-ENDLESS
                : (sizes)ENDLESS;
        found->rows[part] = NO_ROW;
    }
}

INLINE void begin_query(const struct scene *s, struct found *found)
{
    prefetch_answers(s);
    found->last_distance = -1, found->last_row = 0, found->written = 0;
    empty_list(s, found);
}

INLINE void take_up(const struct scene *s, struct finder *f, const struct found *found)
{
    f->edge = edge_at(WORST_DISTANCE(found));
    f->floor = found->written ? edge_at(found->last_distance).within : 0;
}

/* A box that can only tie with the worst is passed over if its rows are all higher. That is what
 * keeps thousands of copies of one point cheap. */
INLINE bool may_win_tie(const struct scene *s, const struct found *found, SIZE bound,
                        struct node node, uint lane)
{
    const SIZE least = LEAST_DISTANCE(bound);
    const struct pair best = {FROM_SIZE(least), 0, s->lowest[(ulong)node.number * WIDTH + lane]};
    return pair_is_before(best,
                          (struct pair){FROM_SIZE(WORST_DISTANCE(found)), 0, WORST_ROW(found)});
}

INLINE uint open_node(const struct scene *s, struct finder *f, struct found *found,
                      struct node node, bool reopens)
{
    const lanes bounds = box_totals(node.boxes, s->period, s->q, false);
    const words high = CONVERT(uint, WIDTH)(WIDE(as_ulong, WIDTH)(bounds) >> 32);
    f->bounds[node.level] = bounds;
    f->turns[node.level] = (high & ~(WIDTH - 1)) | LANE_NUMBERS;
    if (found->last_row == NO_ROW) /* the last walk ran out of points */
        return 0;
    uint near = WORD_BITS(NARROWED(bounds <= f->edge.beyond) &
                          (load_lowest(s->lowest, node.number) != NO_ROW));
    /* A packet chooses no lanes. */
    for (uint tied = IN_PACKETS ? near & WORD_BITS(NARROWED(bounds >= f->edge.within)) : 0; tied;
         tied &= tied - 1)
        if (!may_win_tie(s, found, PICK_LANE(SIZE, bounds, first_bit(tied)), node, first_bit(tied)))
            near &= ~(tied & -tied);
    return found->written
               ? near &
                     WORD_BITS(NARROWED(box_totals(node.boxes, s->period, s->q, true) >= f->floor))
               : near;
}

INLINE uint choose_lane(const struct scene *s, struct finder *f, const struct found *found,
                        struct node node, uint *pending)
{
    const uint turn = first_turn(f->turns[node.level], *pending), lane = turn % WIDTH;
    if (turn - lane > HIGH_WORD(f->edge.beyond)) {
        *pending = 0;
        return WIDTH;
    }
    *pending &= ~(1 << lane);
    const SIZE bound = LANE(SIZE, f->bounds[node.level], lane);
    return bound < f->edge.within ||
                   (bound <= f->edge.beyond && may_win_tie(s, found, bound, node, lane))
               ? lane
               : WIDTH;
}

/* Each place keeps what it has, or takes the newcomer, or takes what the place before it had. The
 * distances do not wait for the comparisons. */
INLINE void insert(struct found *found, SIZE distance, uint row)
{
    SIZE distance_before = -ENDLESS;
    uint row_before = row;
    UNROLLED (part, PARTS) {
        const sizes distances = found->distances[part];
        const uint8 rows = found->rows[part];
        const int8 stays = convert_int8(distances < distance) |
                           (convert_int8(distances == distance) & (rows < row));
        const sizes before = (sizes)(distance_before, distances.s0123, distances.s456);
        const uint8 pushed = stays ? (uint8)row : rows;
        found->distances[part] = LESSER(distances, GREATER(before, (sizes)distance));
        found->rows[part] = stays ? rows : (uint8)(row_before, pushed.s0123, pushed.s456);
        distance_before = distances.s7, row_before = pushed.s7;
    }
}

INLINE bool visit_leaf(const struct scene *s, struct finder *f, struct found *found, uint leaf)
{
    global const STORED(B) *points = LEAF_AT(s -> points, leaf);
    const lanes totals = leaf_totals(points, s->period, s->q);
    const words rows = load_lowest(s->lowest, leaf);
    const WIDE(int, WIDTH) may_find = (rows != NO_ROW) & (rows != s->self);
    SIZE most = f->edge.beyond;
    if (FP64 && HELD == 8 && s->w.k == 1 &&
        !MAY_LEAVE_RANGE) { /* only what may tie with the leaf's best */
        const lanes shown = CONVERT(long, WIDTH)(may_find) ? totals : (lanes)most;
        most = LESSER(most, FOLD(SIZE, LESSER, shown) * ((SIZE)1 + 0x1p-49f));
    }
    uint near = WORD_BITS(NARROWED((totals <= most) & (totals >= f->floor)) & may_find);
    for (; near; near &= near - 1) {
        const uint lane = first_bit(near);
        const SIZE distance =
            lane_distance(PICK_LANE(SIZE, totals, lane), points + lane, s->period, s->q);
        const uint row = s->lowest[(ulong)leaf * WIDTH + lane];
        if ((found->last_distance < distance) |
            ((found->last_distance == distance) & (found->last_row < row)))
            insert(found, distance, row);
    }
    f->edge = edge_at(WORST_DISTANCE(found));
    return true;
}

INLINE bool end_walk(const struct scene *s, struct finder *f, struct found *found)
{
    const uint spare = spare_places(s, found->written);
    const ulong start = s->query * s->w.k + found->written - spare;
    UNROLLED (place, HELD) {
        if (place < spare)
            continue;
        const uint row = LANE(uint, found->rows[place / 8], place % 8);
        s->index[start + place] = row == NO_ROW ? -1 : (long)row;
        if (s->distance)
            s->distance[start + place] =
                F64_AS(OUT, FROM_SIZE(LANE(SIZE, found->distances[place / 8], place % 8)));
    }
    if ((found->written += HELD - spare) == s->w.k)
        return true;
    found->last_distance = WORST_DISTANCE(found), found->last_row = WORST_ROW(found);
    empty_list(s, found);
    return false;
}
