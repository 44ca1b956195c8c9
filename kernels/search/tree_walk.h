/* Takes queries down a tree, depth first: IN_PACKETS, or else EACH to a work-item. The file that
 * includes this says what is done on the way, by defining the functions that are declared below;
 * and before that `struct found`, which a bookmark keeps, and `struct finder`, which it does not.
 * It also defines SLOTS: the words of local memory that a query has, which a bookmark keeps too. */
#include "kernels/primitives/elementwise.h"
#include "kernels/primitives/pair.h"
#include "kernels/search/tree.h"

#pragma options GROUP HELD IN_PACKETS OUT

/* The launch's arguments, and the query in hand. */
struct scene {
    global const STORED(B) * points, *boxes;
    global const uint *lowest;
    uint rows;
    struct period period;
    struct walking w;
    global struct walk_tally *tally;

    SIZE radius;
    global uint *counts_or_parents;
    global const uchar *compact;
    global struct pair *pairs;
    global long *index;
    global STORED(OUT) * distance;
    global uchar *ambiguous;

    struct point q;
    ulong place, query;
    uint self; /* the row that it may not find, or NO_ROW */
    local uint *slots;
};
#define SLOT(s, n) ((s)->slots[(n) * GROUP])

/* The marks in `askers` and `ambiguous`. The second is for a query with many copies in the tree. A
 * walk of its own goes straight to the lowest rows, where a packet's would go through many others.
 */
#define ASKS 1
#define ASKS_ALONE 2

/* A block of boxes. */
struct node {
    uint level, block, number; /* the last counts from the first leaf */
    global const STORED(B) * boxes;
};

INLINE void begin_work(const struct scene *s, struct finder *f);
INLINE void begin_query(const struct scene *s, struct found *found);
/* For a `found` that is new, or from a bookmark. */
INLINE void take_up(const struct scene *s, struct finder *f, const struct found *found);
/* Returns the lanes that are worth a visit. One that `reopens` was opened by an earlier launch. */
INLINE uint open_node(const struct scene *s, struct finder *f, struct found *found,
                      struct node node, bool reopens);
/* Takes one or more lanes from *pending. Returns one to visit, or WIDTH. */
INLINE uint choose_lane(const struct scene *s, struct finder *f, const struct found *found,
                        struct node node, uint *pending);
/* False if it must wait for a later launch. */
INLINE bool visit_leaf(const struct scene *s, struct finder *f, struct found *found, uint leaf);
/* False if it wants another walk. */
INLINE bool end_walk(const struct scene *s, struct finder *f, struct found *found);
INLINE void end_work(const struct scene *s, struct finder *f);

/* The answers go anywhere in memory, and there is a whole walk in which to fetch that. */
INLINE void prefetch_answers(const struct scene *s)
{
    UNROLLED (line, HELD / 8 + 1) {
        PREFETCH(s->index + s->query * s->w.k + 8 * line);
        PREFETCH(s->distance + s->query * s->w.k + 8 * line);
    }
}

INLINE SIZE distance_to(const struct scene *s, global const STORED(B) * lane)
{
    return lane_distance(point_total(lane, s->period, s->q), lane, s->period, s->q);
}

/* Of the HELD in a list, how many the next walk does not need. */
INLINE uint spare_places(const struct scene *s, ulong written)
{
    return HELD - min(s->w.k - written, (ulong)HELD);
}

/* The least of those whose lanes are pending. */
INLINE uint first_turn(words turns, uint pending)
{
    turns |= ((words)pending >> LANE_NUMBERS & 1) - 1;
    return FOLD(uint, min, turns);
}

#define NODE(level, block)                                                                         \
    ((struct node){level, block, tree->starts[level] + (block),                                    \
                   BOXES_AT(s->boxes, *tree, tree->starts[level] + (block))})

#if IN_PACKETS
#include "kernels/search/tree_packet.h"
#else
#include "kernels/search/tree_lone.h"
#endif

INLINE void take_query(POINT_PARAMETERS, struct scene *s)
{
    const ulong self = s->query + s->w.filter.self_offset;
    s->self = s->w.filter.exclude_self && self < s->rows ? self : NO_ROW;
    s->q = load_point(POINT_ARGUMENTS, s->query);
}

/* From `first` to `end` are places in the chunk, or in `resumed` if there is such a list. Without
 * an `order` the queries go as they are. With `askers`, only those that are true in it are
 * answered. A packet marks those that it leaves unanswered as `ambiguous`, and the others as not.
 */
kernel GROUP_OF(GROUP) void walk_tree(
    POINT_PARAMETERS, global const STORED(B) *restrict points,
    global const STORED(B) *restrict boxes, global const uint *restrict lowest, struct tree tree,
    global const uint *restrict order, global const uchar *askers, struct walking w, ulong first,
    ulong end, global const uint *restrict resumed, global uint *restrict unfinished,
    global uchar *restrict bookmarks, global struct walk_tally *tally, float64 radius,
    global uint *counts_or_parents, global const uchar *restrict compact,
    global struct pair *restrict pairs, global long *restrict index,
    global STORED(OUT) *restrict distance, global uchar *ambiguous)
{
    struct scene s = {points, boxes, lowest,          tree.rows,         period,
                      w,      tally, TO_SIZE(radius), counts_or_parents, compact,
                      pairs,  index, distance,        ambiguous};
#if SLOTS
    local uint slots[SLOTS * GROUP];
    s.slots = slots + get_local_id(0);
#endif
    struct finder f;
    begin_work(&s, &f);
    uint leaves = 0;
#if IN_PACKETS
    local uint votes[3];
    const ulong start = first + get_group_id(0) * GROUP, at = start + get_local_id(0);
    s.place = min(at, end - 1);
    s.query = order[s.place];
    struct packet packet = {votes, 0, at < end && (!askers || askers[s.query] == ASKS)};
    if (get_local_id(0) == 0)
        votes[0] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    take_query(POINT_ARGUMENTS, &s);
    if (packet.asks)
        ambiguous[s.query] = false;
    if (!packet_answer(&packet, &s, &tree, &f, start, &leaves) && packet.asks) {
        ambiguous[s.query] = ASKS;
        atomic_inc(&tally->ambiguous);
    }
#else
    FOR_MINE (at) {
        const uint in_chunk = resumed ? resumed[at] : at;
        s.place = w.first_place + in_chunk;
        s.query = order ? order[s.place] : s.place;
        if (order && !resumed && at + 1 < stop)
            PREFETCH(a + order[s.place + 1] * rows.row_stride);
        if (askers && !askers[s.query])
            continue;
        take_query(POINT_ARGUMENTS, &s);
        if (!answer(&s, &tree, &f, resumed != 0, (global struct bookmark *)bookmarks + in_chunk,
                    &leaves))
            unfinished[atomic_inc(&tally->unfinished)] = in_chunk;
    }
#endif
    end_work(&s, &f);

#if GROUP > 1
    local uint group_leaves;
    if (get_local_id(0) == 0)
        group_leaves = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&group_leaves, leaves);
    barrier(CLK_LOCAL_MEM_FENCE);
    leaves = group_leaves;
#endif
    if (get_local_id(0) == 0 && leaves)
        atomic_add(&tally->leaves, leaves);
}
