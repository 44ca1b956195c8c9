/* From sorted pairs to `index` and `distance`, whose tag is OUT. With `negates`, a distance is
 * minus its key. A work-item takes one place. */
#include "kernels/primitives/pair.h"

#pragma options OUT

#define ANSWER_PARAMETERS                                                                          \
    global const struct pair *restrict pairs, uint negates, ulong first, ulong end,                \
        global long *restrict index, global STORED(OUT) *restrict distance

/* The first k of each query's pairs, for the queries after `skipped`, which count from
 * `first_query`. A place that has none, as all do with no `pairs`, gets -1 and infinity. */
kernel void write_nearest(ANSWER_PARAMETERS, global const ulong *restrict offsets,
                          struct pair_list list, ulong first_query, ulong skipped, ulong k)
{
    if (first + get_global_id(0) >= end)
        return;
    const ulong cell = skipped * k + first + get_global_id(0), query = cell / k;
    const ulong at = pairs ? list_start(list, offsets, query) + (cell - query * k) : 0;
    const bool is_there = pairs && at < list_start(list, offsets, query + 1);
    const float64 key = is_there ? pairs[at].key : F64(INFINITY);
    index[first_query * k + cell] = is_there ? (long)pairs[at].row : -1;
    if (distance)
        distance[first_query * k + cell] = F64_AS(OUT, negates ? f64_neg(key) : key);
}

kernel void write_all(ANSWER_PARAMETERS)
{
    const ulong at = first + get_global_id(0);
    if (at >= end)
        return;
    index[at] = pairs[at].row;
    distance[at] = F64_AS(OUT, negates ? f64_neg(pairs[at].key) : pairs[at].key);
}
