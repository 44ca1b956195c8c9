/* Exact search: screen, then settle. docs/search.md derives it, and daemon/ops/search/search.h is
 * the host's half.
 *
 * The screen gives every pair of a query and a base row a cheap score, lower for nearer. Base rows
 * are cut into segments, and a segment's rows are dealt round to LANES groups. For each query and
 * group the screen keeps the best score, with that row's place in its low bits, and the
 * second best. best_two[query][segment] is LANES bests, then LANES seconds. */
#include "kernels/primitives/metric.h"
#include "kernels/search/args.h"

#define FAR 1e38f /* the score of a row that is hidden, or only padding */

#define EXTENT_BIAS 2000

struct ambiguous_query {
    uint query;
    float limit;
};
ASSERT_SIZE(ambiguous_query, AMBIGUOUS_QUERY_BYTES);

/* The power of two that takes the largest value to about 2^8: far from a half's underflow, with
 * room for queries that lie further out. */
INLINE int scale_exponent(uint extent)
{
    return extent ? 7 + EXTENT_BIAS - (int)extent : 0;
}

#define WITH_PLACE(type, lanes, score, place, mask)                                                \
    WIDE(as_##type, lanes)((WIDE(as_uint, lanes)(score) & ~(mask)) | (place))

/* Whether query i may find that row. `visible` has a byte for each row, or is 0. */
INLINE bool may_find(struct filter f, global const uchar *visible, ulong i, ulong row)
{
    const long self = i + f.self_offset;
    return !(f.exclude_self && (long)row == self) && !(f.only_from_self && (long)row < self) &&
           (!visible || visible[f.first_visible + row]);
}
