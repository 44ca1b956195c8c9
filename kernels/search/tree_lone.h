/* For tree_walk.h: each work-item takes its own way down the tree. One that runs out of budget is
 * put aside with a bookmark, and a later launch goes on with it. So is one that wants another walk:
 * with a loop round the walk, NVIDIA's compiler (580) makes it five to eight times as slow. */

#define NOT_BEGUN 0 /* a level */

struct path {
    uint level, block;           /* the block counts from its level's first */
    ushort pending[TREE_LEVELS]; /* for that and each block above it: the lanes still to visit */
};

struct bookmark {
    struct path path;
    uint slots[SLOTS + 1];
    struct found found;
};
typedef char bookmark_fits[sizeof(struct bookmark) <= WALK_BOOKMARK_BYTES(HELD) ? 1 : -1];

/* False if it stopped short. The inner loop keeps a GPU's work-items together at the leaves. */
INLINE bool walk(const struct scene *s, const struct tree *tree, struct finder *f,
                 struct found *found, struct path *path, uint *leaves)
{
    uint level = path->level, block = path->block, pending = path->pending[level];
    for (int budget = s->w.budget;;) {
        uint lane = WIDTH;
        while (lane == WIDTH && budget > 0) {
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
                --budget;
            }
        }
        if (lane == WIDTH)
            break;
        if (!visit_leaf(s, f, found, block * WIDTH + lane)) {
            pending |= 1 << lane;
            break;
        }
        --budget;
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
    for (uint n = 0; resumes && n < SLOTS; n++)
        SLOT(s, n) = bookmark->slots[n];
    take_up(s, f, &found);
    if (resumes && path.level != NOT_BEGUN) {
        for (uint level = path.level, block = path.block; level <= tree->top;
             level++, block /= WIDTH)
            open_node(s, f, &found, NODE(level, block), true);
    } else {
        path.level = tree->top, path.block = 0;
        path.pending[tree->top] = open_node(s, f, &found, NODE(tree->top, 0), false);
    }
    if (walk(s, tree, f, &found, &path, leaves)) {
        if (end_walk(s, f, &found))
            return true;
        path.level = NOT_BEGUN;
    }
    bookmark->path = path, bookmark->found = found;
    for (uint n = 0; n < SLOTS; n++)
        bookmark->slots[n] = SLOT(s, n);
    return false;
}
