/* The best k rows so far, as a heap with the worst on top. Only a subgroup's first lane touches it.
 * With ONLY_ONE it is just its top. */
#include "kernels/primitives/exact.h"

#pragma options ONLY_ONE

struct heap {
    global float64 *keys;
    global long *rows;
    ulong k, size;
    struct ranked worst; /* of k; behind every row while there are fewer */
};

#define HEAP_AT(h, at) ((struct ranked){(h)->keys[at], (h)->rows[at]})

INLINE void heap_set(struct heap *h, ulong at, struct ranked entry)
{
    h->keys[at] = entry.key;
    h->rows[at] = entry.row;
}

INLINE void heap_push(struct heap *h, struct ranked entry)
{
    ulong at = h->size++;
    for (; at > 0 && ranks_before(HEAP_AT(h, (at - 1) / 2), entry); at = (at - 1) / 2)
        heap_set(h, at, HEAP_AT(h, (at - 1) / 2));
    heap_set(h, at, entry);
}

INLINE void heap_replace_top(struct heap *h, struct ranked entry)
{
    ulong at = 0;
    for (ulong child; (child = 2 * at + 1) < h->size; at = child) {
        child += child + 1 < h->size && ranks_before(HEAP_AT(h, child), HEAP_AT(h, child + 1));
        if (!ranks_before(entry, HEAP_AT(h, child)))
            break;
        heap_set(h, at, HEAP_AT(h, child));
    }
    heap_set(h, at, entry);
}

INLINE void heap_offer(struct heap *h, float64 distance, long row)
{
    const struct ranked entry = {key_of(distance), row};
    if (SUBGROUP_LANE != 0 || !ranks_before(entry, h->worst))
        return;
    if (ONLY_ONE) {
        h->worst = entry;
        h->size = 1;
        return;
    }
    if (h->size < h->k)
        heap_push(h, entry);
    else
        heap_replace_top(h, entry);
    if (h->size == h->k)
        h->worst = HEAP_AT(h, 0);
}

/* Takes out the worst. Its rank is then h->size, a place that the heap no longer uses. */
INLINE struct ranked heap_pop(struct heap *h)
{
    const struct ranked top = ONLY_ONE ? h->worst : HEAP_AT(h, 0);
    if (--h->size > 0 && !ONLY_ONE)
        heap_replace_top(h, HEAP_AT(h, h->size));
    return top;
}
