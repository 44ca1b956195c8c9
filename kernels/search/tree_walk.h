/* Takes queries down a tree, depth first, EACH to a work-item. One that runs out of budget is put
 * aside with a bookmark, and a later launch goes on with it. The file that includes this says what
 * is done on the way, by defining the functions that are declared below; and before that `struct
 * found`, which a bookmark keeps, and `struct finder`, which it does not. */
#include "kernels/primitives/elementwise.h"
#include "kernels/primitives/pair.h"
#include "kernels/search/tree.h"

#pragma options GROUP HELD OUT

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
};

struct path {
    uint level, block;           /* the block counts from its level's first */
    ushort pending[TREE_LEVELS]; /* for that and each block above it: the lanes still to visit */
};

/* A block of boxes. */
struct node {
    uint level, block, number; /* the last counts from the first leaf */
    global const STORED(B) * boxes;
};

struct bookmark {
    struct path path;
    struct found found;
};
typedef char bookmark_fits[sizeof(struct bookmark) <= WALK_BOOKMARK_BYTES(HELD) ? 1 : -1];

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

/* The least of those whose lanes are pending. */
INLINE uint first_turn(words turns, uint pending)
{
    turns |= ((words)pending >> LANE_NUMBERS & 1) - 1;
    return FOLD(uint, min, turns);
}

#define NODE(level, block)                                                                         \
    ((struct node){level, block, tree->starts[level] + (block),                                    \
                   BOXES_AT(s->boxes, *tree, tree->starts[level] + (block))})

/* False if it stopped short. The inner loop keeps a GPU's work-items together at the leaves. */
INLINE bool walk(const struct scene *s, const struct tree *tree, struct finder *f,
                 struct found *found, struct path *path, int *budget, uint *leaves)
{
    uint level = path->level, block = path->block, pending = path->pending[level];
    for (;;) {
        uint lane = WIDTH;
        while (lane == WIDTH && *budget > 0) {
            for (; !pending && level < tree->top; block /= WIDTH)
                pending = path->pending[++level];
            if (!pending)
                return true;
            lane = choose_lane(s, f, found, NODE(level, block), &pending);
            if (lane < WIDTH && level > 1) {
                path->pending[level--] = pending;
                block = block * WIDTH + lane;
                pending = open_node(s, f, found, NODE(level, block), false);
                lane = WIDTH;
                --*budget;
            }
        }
        if (lane == WIDTH)
            break;
        if (!visit_leaf(s, f, found, block * WIDTH + lane)) {
            pending |= 1 << lane;
            break;
        }
        --*budget;
        ++*leaves;
    }
    path->level = level, path->block = block, path->pending[level] = pending;
    return false;
}

INLINE bool answer(const struct scene *s, const struct tree *tree, struct finder *f, bool resumes,
                   global struct bookmark *bookmark, uint *leaves)
{
    struct path path;
    struct found found;
    if (resumes)
        path = bookmark->path, found = bookmark->found;
    else
        begin_query(s, &found);
    for (int budget = s->w.budget;; resumes = false, budget -= HELD) {
        take_up(s, f, &found);
        if (resumes) {
            for (uint level = path.level, block = path.block; level <= tree->top;
                 level++, block /= WIDTH)
                open_node(s, f, &found, NODE(level, block), true);
        } else {
            path.level = tree->top, path.block = 0;
            path.pending[tree->top] = open_node(s, f, &found, NODE(tree->top, 0), false);
        }
        if (!walk(s, tree, f, &found, &path, &budget, leaves))
            break;
        if (end_walk(s, f, &found))
            return true;
    }
    bookmark->path = path, bookmark->found = found;
    return false;
}

/* From `first` to `end` are places in the chunk, or in `resumed` if there is such a list. Without
 * an `order` the queries go as they are. With `askers`, only those that are true in it are
 * answered. */
kernel GROUP_OF(GROUP) void walk_tree(
    POINT_PARAMETERS, global const STORED(B) *restrict points,
    global const STORED(B) *restrict boxes, global const uint *restrict lowest, struct tree tree,
    global const uint *restrict order, global const uchar *restrict askers, struct walking w,
    ulong first, ulong end, global const uint *restrict resumed, global uint *restrict unfinished,
    global struct bookmark *restrict bookmarks, global struct walk_tally *tally, float64 radius,
    global uint *counts_or_parents, global const uchar *restrict compact,
    global struct pair *restrict pairs, global long *restrict index,
    global STORED(OUT) *restrict distance, global uchar *restrict ambiguous)
{
    struct scene s = {points, boxes, lowest,          tree.rows,         period,
                      w,      tally, TO_SIZE(radius), counts_or_parents, compact,
                      pairs,  index, distance,        ambiguous};
    struct finder f;
    begin_work(&s, &f);
    uint leaves = 0;
    FOR_MINE (at) {
        const uint in_chunk = resumed ? resumed[at] : at;
        s.place = w.first_place + in_chunk;
        s.query = order ? order[s.place] : s.place;
        if (order && !resumed && at + 1 < stop)
            PREFETCH(a + order[s.place + 1] * rows.row_stride);
        if (askers && !askers[s.query])
            continue;
        const ulong self = s.query + w.filter.self_offset;
        s.self = w.filter.exclude_self && self < tree.rows ? self : NO_ROW;
        s.q = load_point(POINT_ARGUMENTS, s.query);
        if (!answer(&s, &tree, &f, resumed != 0, bookmarks + in_chunk, &leaves))
            unfinished[atomic_inc(&tally->unfinished)] = in_chunk;
    }
    end_work(&s, &f);

    local uint group_leaves;
    if (GROUP > 1) {
        if (get_local_id(0) == 0)
            group_leaves = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        atomic_add(&group_leaves, leaves);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (get_local_id(0) == 0)
        atomic_add(&tally->leaves, GROUP > 1 ? group_leaves : leaves);
}
