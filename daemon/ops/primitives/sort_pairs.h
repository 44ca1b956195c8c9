/* Sorting each query's pairs by key, and then by row. The pairs are those of
 * kernels/primitives/pair.h. */
#pragma once

#include "daemon/runtime/run.h"

struct pairs {
    struct buffer *buffer;
    const struct buffer *offsets; /* of 64 bits */
    struct pair_list list;
    uint64_t longest; /* the most that one query has */
};

/* `spare` has as much room, and the two buffers may change places. */
void sort_pairs(struct run *run, struct pairs *pairs, struct buffer **spare);
