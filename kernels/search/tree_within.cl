/* The points of a tree that are within a radius of each query. FINDS says whether they are listed,
 * counted, or united with the query's set. A work-item takes room in the list GRAB places at a
 * time, and leaves those that it does not use infinitely far. */
#include "kernels/primitives/sets.h"
#include "kernels/search/tree_rough.h"

#pragma options FINDS GRAB

#define SLOTS 0

struct found {
    uint count;
};

struct finder {
    struct rough_point q;
    ROUGH within, beyond;  /* as in an edge, but for rough totals */
    uint root;             /* of the query's set, when it last looked */
    uint listed, room_end; /* its room in the list */
};

#include "kernels/search/tree_walk.h"

#define WIDTH_BITS (WIDTH == 8 ? 3 : 4)

INLINE void begin_work(const struct scene *s, struct finder *f)
{
    const struct edge edge = edge_at(s->radius);
#if IN_FLOAT32
    const float total = f64_to_float(FROM_SIZE(edge.beyond)), beyond = clear_of(total);
    *f = (struct finder){.within = total - (beyond - total), .beyond = beyond};
#else
    *f = (struct finder){.within = edge.within, .beyond = edge.beyond};
#endif
}

INLINE void end_work(const struct scene *s, struct finder *f)
{
    for (; f->listed < f->room_end; f->listed++)
        s->pairs[f->listed] = (struct pair){F64(INFINITY)};
}

INLINE void begin_query(const struct scene *s, struct found *found)
{
    found->count = 0;
}

INLINE void take_up(const struct scene *s, struct finder *f, const struct found *found)
{
    f->q = rough_point_of(s->q);
    if (FINDS == FINDS_SETS)
        f->root = root_of(s->counts_or_parents, s->query);
}

/* The lanes of a block that hold a point that the query may find. */
INLINE uint lanes_in_view(const struct scene *s, uint level, uint block)
{
    const ulong own = (s->place >> (WIDTH_BITS * level)) - (ulong)block * WIDTH;
    return s->w.looks_back && own < WIDTH ? (2U << own) - 1 : UINT_MAX;
}

INLINE uint open_node(const struct scene *s, struct finder *f, struct found *found,
                      struct node node, bool reopens)
{
    if (reopens)
        return 0;
    const rough_lanes bounds = rough_box_totals(node.boxes, s->period, f->q, false);
    const uint near =
        WORD_BITS(NARROWED(bounds <= f->beyond) & (load_lowest(s->lowest, node.number) != NO_ROW));
    if (FINDS != FINDS_COUNTS || !s->w.sees_all)
        return near & lanes_in_view(s, node.level, node.block);

    /* A box that is all inside is counted whole, unless it is the last, which may not be full. */
    const words ends = node.block * WIDTH + LANE_NUMBERS + 1;
    const uint inside =
        WORD_BITS(NARROWED(rough_box_totals(node.boxes, s->period, f->q, true) <= f->within) &
                  (ends <= s->rows >> (WIDTH_BITS * node.level)));
    found->count += popcount(inside) << (WIDTH_BITS * node.level);
    return near & ~inside;
}

/* The query's own part of the tree comes first, being likeliest to settle the matter. */
INLINE uint choose_lane(const struct scene *s, struct finder *f, const struct found *found,
                        struct node node, uint *pending)
{
    if (FINDS == FINDS_COUNTS && (long)found->count - s->w.discounts_self >= (long)s->w.k) {
        *pending = 0;
        return WIDTH;
    }
    const uint own = 1U << (s->place >> (WIDTH_BITS * node.level)) % WIDTH;
    const uint lane = first_bit(*pending & own ? own : *pending);
    const ulong at = (ulong)node.number * WIDTH + lane;
    *pending &= ~(1U << lane);
    if (FINDS != FINDS_SETS || !s->compact[at])
        return lane;
    f->root = root_of(s->counts_or_parents, f->root);
    return root_of(s->counts_or_parents, s->lowest[at]) == f->root ? WIDTH : lane;
}

INLINE bool take_room(const struct scene *s, struct finder *f, uint count)
{
    if (f->room_end - f->listed >= count)
        return true;
    end_work(s, f);
    const uint room = max(count, (uint)GRAB), start = atomic_add(&s->tally->listed, room);
    f->listed = min(start, s->w.capacity), f->room_end = min(start + room, s->w.capacity);
    return f->room_end - f->listed >= count;
}

INLINE bool visit_leaf(const struct scene *s, struct finder *f, struct found *found, uint leaf)
{
    global const STORED(B) *points = LEAF_AT(s -> points, leaf);
    const rough_lanes totals = rough_leaf_totals(points, s->period, f->q);
    const words rows = load_lowest(s->lowest, leaf);
    uint near = lanes_in_view(s, 0, leaf) &
                WORD_BITS(NARROWED(totals <= f->beyond) & (rows != NO_ROW) & (rows != s->self));
    for (uint doubtful = near & WORD_BITS(NARROWED(totals > f->within)); doubtful;
         doubtful &= doubtful - 1) {
        const uint lane = first_bit(doubtful);
        if (distance_to(s, points + lane) > s->radius)
            near &= ~(1U << lane);
    }
    if (FINDS == FINDS_COUNTS) {
        found->count += popcount(near);
        return true;
    }
    if (FINDS == FINDS_PAIRS && !take_room(s, f, popcount(near)))
        return false;
    for (; near; near &= near - 1) {
        const uint lane = first_bit(near), row = s->lowest[(ulong)leaf * WIDTH + lane];
        if (FINDS == FINDS_SETS)
            f->root = unite(s->counts_or_parents, f->root, row);
        else
            s->pairs[f->listed++] =
                (struct pair){FROM_SIZE(distance_to(s, points + lane)), s->query, row};
    }
    return true;
}

INLINE bool end_walk(const struct scene *s, struct finder *f, struct found *found)
{
    if (FINDS == FINDS_COUNTS)
        s->counts_or_parents[s->w.first_query + s->query] += found->count - s->w.discounts_self;
    return true;
}

/* A box is compact if all its points are within the radius of each other. Those become one set, so
 * that a walk can pass over the box once the query is in it too. A work-item takes EACH lanes of
 * the levels above the leaves, and the box's lanes below are united by way of their lowest rows. */
kernel void unite_compact(global const STORED(B) *restrict boxes,
                          global const uint *restrict lowest, struct tree tree, float64 radius,
                          ulong first, ulong end, global uint *parents,
                          global uchar *restrict compact)
{
    FOR_MINE (at) {
        const ulong lane = (ulong)tree.starts[1] * WIDTH + at;
        global const STORED(B) *block = BOXES_AT(boxes, tree, lane / WIDTH);
        const bool is_compact = lowest[lane] != NO_ROW && diagonal_total(block + at % WIDTH) <=
                                                              edge_at(TO_SIZE(radius)).within;
        compact[lane] = is_compact;
        if (!is_compact)
            continue;
        uint level = 1;
        while (lane / WIDTH >= tree.starts[level + 1])
            level++;
        const ulong child = tree.starts[level - 1] + lane - (ulong)tree.starts[level] * WIDTH;
        for (uint below = 0; below < WIDTH; below++)
            if (lowest[child * WIDTH + below] != NO_ROW)
                unite(parents, lowest[lane], lowest[child * WIDTH + below]);
    }
}
