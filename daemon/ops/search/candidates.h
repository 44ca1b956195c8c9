/* Settling by way of a list: find each query's limit, list the pairs under it, judge them, and sort
 * them or hand them to the collector. Every stage fills the device, whatever the number of queries
 * and of answers. The kernels' halves are kernels/search/candidates.cl, judge_pairs.cl and
 * candidates_at_once.cl. */
#pragma once

#include "daemon/ops/primitives/sort_pairs.h"
#include "daemon/ops/search/variant.h"

struct lister {
    struct program program, judge, at_once;
    uint64_t group_size, judge_subgroup;
    uint64_t queries_at_once; /* about how many a chunk has */
    struct slicing slicing;   /* of the chunk that was last counted */
    struct tally *host_tallies;
    uint64_t *host_offsets;
    struct buffer *limits, *folded, *tallies, *offsets;
    struct buffer *pairs, *spare;
    uint64_t capacity, most_pairs; /* the second gives way to one query's */
};

/* The sums of a chunk's tallies. */
struct candidates {
    uint64_t all, crowded, doubtful;
};

/* The workspace for each query of a chunk, besides the pairs. */
uint64_t lister_query_bytes(const struct run *run, const struct searcher *searcher,
                            const struct screened *screened);

/* For chunks of up to that many queries, and segments no shorter than those of `screened`. With no
 * screen, that has a shape and no buffers. */
void lister_prepare(struct run *run, const struct searcher *searcher, struct lister *lister,
                    const struct screened *screened, uint64_t queries);

/* Finishes the chunk in one launch, if each of its queries has few candidates; and otherwise
 * returns false. It waits. */
bool lister_settle_at_once(struct run *run, struct searcher *searcher, const struct lister *lister,
                           const struct screened *screened, struct chunk chunk,
                           struct buffer *index, struct buffer *distance, struct candidates *sums);

/* Waits. */
struct candidates lister_count(struct run *run, struct searcher *searcher, struct lister *lister,
                               const struct screened *screened, struct chunk chunk);

/* Follows that, and finishes the chunk. */
void lister_settle(struct run *run, const struct searcher *searcher, struct lister *lister,
                   const struct screened *screened, struct chunk chunk, struct buffer *index,
                   struct buffer *distance);
