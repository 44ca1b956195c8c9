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
    uint32_t segment_rows, columns, padded_columns, spare;
};

struct settling {
    uint64_t first_row, k; /* the first is that of the chunk's first query */
    uint32_t first, count; /* this launch's queries, or its bookmarks */
    uint32_t budget, spare;
};

/* Which rows of B a query may find. */
struct filter {
    uint64_t first_visible; /* B's place in the array of visible rows, if there is one */
    int64_t self_offset;    /* query i is row i + this */
    uint32_t exclude_self, only_from_self;
};

/* A chunk's candidates are listed in parts: each query's, in each slice of the base. */
struct slicing {
    uint64_t first_query, rows; /* the chunk's first, and all of the base's */
    uint64_t first_segment, slice_segments;
    uint32_t slices, first_part; /* the second is this launch's */
};

/* When a work-group settles a query by itself: the most rows that it ranks by score, and lists. */
#define RANKED_AT_ONCE 256
#define LISTED_AT_ONCE 3072

/* Of the candidates of one part. */
struct tally {
    uint32_t all;
    uint32_t crowded;  /* listed with the whole of their group */
    uint32_t doubtful; /* listed only because of the bound */
};

/* A row of bytes has a scale after it, and a query also the sum of its bytes. */
#define QUANTISED_ROW_EXTRA 4
#define QUANTISED_QUERY_EXTRA 16

#define MOST_TREE_COLUMNS 16
#define TREE_LEVELS 12 /* enough for 2^32 rows in blocks of 8 */
#define NO_ROW 0xffffffffU

/* Level 0 is the leaves, and level `top` is one block. */
struct tree {
    uint32_t rows, top;
    uint32_t starts[TREE_LEVELS + 1]; /* each level's first block, and then the number of blocks */
};

/* The values of FINDS: what a walk of the tree is for. */
#define FINDS_NEAREST 0
#define FINDS_PAIRS 1
#define FINDS_COUNTS 2
#define FINDS_SETS 3

#define EXTRA_SLOTS 8 /* that the tree's screen holds beyond the neighbours */

/* The most that a query's walk takes to put aside, if it holds that many neighbours. */
#define WALK_BOOKMARK_BYTES(held) ((held) ? 128 + 12 * (held) : 48)

struct walking {
    struct filter filter;
    uint64_t k;                /* or the count that is enough */
    uint64_t first_place;      /* the chunk's, in the order of the queries */
    uint64_t first_query;      /* the set's, among the counts */
    uint32_t budget, capacity; /* in blocks visited, and in pairs listed */
    uint32_t looks_back; /* the queries are the tree's points, and find none after their own */
    uint32_t sees_all, discounts_self, spare;
};

struct walk_tally {
    uint32_t unfinished, listed, leaves, ambiguous;
    uint32_t alone; /* of the last, those that no packet is to take */
};
