/* Gathers the pairs that lie within a radius, and counts each query's. With `mirrors`, a pair also
 * stands for its mirror image. A work-item takes EACH. */
#include "kernels/primitives/pair.h"

#pragma options EACH

#define RANGE_PARAMETERS                                                                           \
    global const struct pair *restrict pairs, uint mirrors, ulong first, ulong end

/* Those whose key is at most `most_key` go to the end of `kept`, if there is such a list, in any
 * order. Their numbers become those in the whole of each set. */
kernel void keep_within(RANGE_PARAMETERS, float64 most_key, uint first_query, uint first_row,
                        global uint *counts, global uint *kept_count,
                        global struct pair *restrict kept)
{
    const ulong start = first + get_global_id(0) * EACH, stop = min(start + EACH, end);
    uint count = 0;
    for (ulong at = start; at < stop; at++)
        count += f64_at_most(pairs[at].key, most_key);
    uint to = kept && count ? atomic_add(kept_count, count) : 0;
    for (ulong at = start; at < stop; at++) {
        if (!f64_at_most(pairs[at].key, most_key))
            continue;
        const struct pair pair = {pairs[at].key, first_query + pairs[at].query,
                                  first_row + pairs[at].row};
        atomic_inc(counts + pair.query);
        if (mirrors && pair.row != pair.query)
            atomic_inc(counts + pair.row);
        if (kept)
            kept[to++] = pair;
    }
}

/* Puts each query's together, in any order. It uses up the counts. */
kernel void group_by_query(RANGE_PARAMETERS, global const ulong *restrict offsets,
                           global uint *counts, global struct pair *restrict grouped)
{
    const ulong start = first + get_global_id(0) * EACH;
    for (ulong at = start; at < min(start + EACH, end); at++) {
        const struct pair pair = pairs[at];
        grouped[offsets[pair.query] + atomic_dec(counts + pair.query) - 1] = pair;
        if (mirrors && pair.row != pair.query)
            grouped[offsets[pair.row] + atomic_dec(counts + pair.row) - 1] =
                (struct pair){pair.key, pair.row, pair.query};
    }
}
