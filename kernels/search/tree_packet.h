/* For tree_walk.h: a group's queries, which are neighbours among the tree's own points, go down it
 * together as a packet. A block is visited if any of them wants it. That is more arithmetic than
 * going alone, but on a GPU all read the same addresses and take the same branches. */

struct packet {
    local uint *votes; /* three words, which take turns */
    uint round;
    bool asks; /* this work-item has a query that is not yet answered */
};

/* The bits that any of the group has. */
INLINE uint packet_vote(struct packet *p, uint bits)
{
#if PTX >= 80 && GROUP == WARP
    asm volatile("redux.sync.or.b32 %0, %0, 0xffffffff;" : "+r"(bits));
    return bits;
#else
    local uint *word = p->votes + p->round;
    p->round = (p->round + 1) % 3;
    if (get_local_id(0) == 0)
        p->votes[p->round] = 0;
    if (bits)
        atomic_or(word, bits);
    barrier(CLK_LOCAL_MEM_FENCE);
    return *word;
#endif
}

INLINE uint packet_open(struct packet *p, const struct scene *s, const struct tree *tree,
                        struct finder *f, struct found *found, uint level, uint block)
{
    struct node node = NODE(level, block);
    node.level = 0; /* what a finder keeps for each level is not used, and so stays out of memory */
    return packet_vote(p, p->asks ? open_node(s, f, found, node, false) : 0);
}

/* The leaves about the packet in the curve's order come first, and give each query a fair bound.
 * Then come the other children of each of its ancestors, from the bottom up. False if it stopped
 * short. */
INLINE bool packet_walk(struct packet *p, const struct scene *s, const struct tree *tree,
                        struct finder *f, struct found *found, uint first_place, int *budget,
                        uint *leaves)
{
    const uint home = sub_sat(first_place, (uint)HELD) / WIDTH;
    const uint home_count =
        min(first_place / WIDTH + (GROUP + HELD + WIDTH - 1) / WIDTH, tree->starts[1]) - home;
    uint root = 0, own = first_place / WIDTH, level = 0, block = 0, pending = 0;
    ulong2 stack = 0; /* of the pending lanes of the blocks between `level` and `root` */
    for (uint turn = 0;; turn++) {
        uint leaf = home + turn;
        while (turn >= home_count) {
            for (; !pending && level < root; level++, block /= WIDTH) {
                pending = stack.x % (1 << WIDTH);
                stack = (ulong2)(stack.x >> WIDTH | stack.y << (64 - WIDTH), stack.y >> WIDTH);
            }
            if (!pending && root == tree->top)
                return true;
            if (--*budget < 0)
                return false;
            uint seen = 0;
            if (pending) {
                leaf = block * WIDTH + first_bit(pending);
                pending &= pending - 1;
                if (level == 1 && leaf - home < home_count)
                    continue;
                if (level == 1)
                    break;
                stack = (ulong2)(stack.x << WIDTH | pending,
                                 stack.y << WIDTH | stack.x >> (64 - WIDTH));
                level--, block = leaf;
            } else {
                seen = 1 << own % WIDTH;
                level = ++root, block = own /= WIDTH;
            }
            pending = packet_open(p, s, tree, f, found, level, block) & ~seen;
        }
        if (p->asks)
            visit_leaf(s, f, found, leaf), ++*leaves;
    }
}

INLINE bool packet_answer(struct packet *p, const struct scene *s, const struct tree *tree,
                          struct finder *f, uint first_place, uint *leaves)
{
    struct found found;
    int budget = s->w.budget;
    begin_query(s, &found);
    for (; packet_vote(p, p->asks); p->asks = p->asks && !end_walk(s, f, &found)) {
        take_up(s, f, &found);
        if (!packet_walk(p, s, tree, f, &found, first_place, &budget, leaves))
            return false;
    }
    return true;
}
