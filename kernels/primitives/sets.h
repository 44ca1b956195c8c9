/* Disjoint sets of rows, which any number of work-items may unite at once. A row's parent is never
 * higher than the row, so a set's root ends as its lowest row, whatever the order. A parent that is
 * read late is still an ancestor. */
#include "kernels/primitives/element.h"

/* It shortens the path on the way. */
INLINE uint root_of(global volatile uint *parents, uint row)
{
    uint parent = parents[row];
    for (uint above; (above = parents[parent]) != parent; row = parent, parent = above)
        parents[row] = above;
    return parent;
}

/* Returns what was the root of both, a moment ago. */
INLINE uint unite(global volatile uint *parents, uint x, uint y)
{
    for (x = root_of(parents, x), y = root_of(parents, y); x != y;) {
        const uint low = min(x, y), high = max(x, y);
        const uint parent = atomic_cmpxchg(parents + high, high, low);
        x = low, y = parent == high ? low : parent;
    }
    return x;
}
