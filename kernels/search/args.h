/* What the host and the kernels of search share. */
#pragma once

#include "kernels/primitives/args.h"

#define AMBIGUOUS_QUERY_BYTES 8
#define BOOKMARK_BYTES 80

struct screen {
    uint64_t first_query, queries;     /* this launch's; the first counts in the packed queries */
    uint64_t first_row, segment_count; /* likewise, of the packed base */
    uint64_t first_score,
        segments; /* its first in best_two[query][segment], and that table's width */
    uint32_t segment_rows, columns, padded_columns;
};

struct settling {
    uint64_t first_row, k; /* the first is that of the chunk's first query */
    int64_t self_offset;   /* query i is row i + this of B */
    uint32_t first, count; /* this launch's queries, or its bookmarks */
    uint32_t budget, exclude_self;
};
