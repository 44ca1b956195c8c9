/* A query and a row, and the key by which the row ranks among that query's. */
#include "kernels/primitives/element.h"

struct pair {
    float64 key;
    uint query, row;
} __attribute__((aligned(16)));
ASSERT_SIZE(pair, PAIR_BYTES);

INLINE bool pair_is_before(struct pair a, struct pair b)
{
    return f64_less(a.key, b.key) | (f64_equal(a.key, b.key) & (a.row < b.row));
}

/* Where a query's pairs begin, which is also where those of the one before end. */
INLINE ulong list_start(struct pair_list list, global const ulong *offsets, ulong query)
{
    return offsets[query * list.stride] - list.base;
}
