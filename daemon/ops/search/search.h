/* Exact nearest neighbours, for nearest, knn, radius, dbscan and kmeans. docs/search.md gives the
 * method, and kernels/search/search.h is the kernels' half. This is all that a user of a search
 * sees. */
#pragma once

#include "daemon/ops/primitives/points.h"

/* What decides which variants can run a search, and which is best. */
struct search_shape {
    struct gc_layout queries;
    uint64_t base_rows;
    enum gc_metric metric;
    uint64_t k;       /* 0 for a search by radius */
    bool is_resident; /* the base, so what is prepared from it will serve again */
    bool is_periodic;
    bool base_moves;
    enum gc_dtype base_dtype;
};

/* The second has the variants that find only the one nearest row, too. */
extern const struct family knn_family, nearest_family;

/* For an op's check, once its `search_shape` can be called: sets the plan's flavour and FLOPs. */
void search_plan(struct plan *plan);

/* Whether the variant is one for GPUs. An op that runs it on a CPU, as tests do, then uses its own
 * kernels for GPUs too. */
bool search_is_for_gpus(const struct variant *variant);

/* Whether it can leave out pairs unseen, as a tree does. */
bool search_skips_pairs(const struct variant *variant);

/* Pairs of kernels/primitives/pair.h that have been judged, in any order. */
struct judged {
    const struct buffer *pairs;
    uint64_t count;
    uint64_t first_query, first_row; /* in the whole of each set, of those that count as 0 */
};

/* Takes what a search by radius finds: every pair that is within it, once, and some that are not.
 */
struct collector {
    void (*take)(struct run *run, struct collector *collector, struct judged judged);

    /* A variant that skips pairs gives only what this asks for, and stops if `take` changes it.
     *
     * FINDS_PAIRS   With `askers`, the pairs of one of those and one of `members`.
     * FINDS_COUNTS  Adds each query's count to `words`, or any count from `enough` up to that.
     * FINDS_SETS    Unites the `members` that are neighbours, with `words` as their parents. */
    int finds;
    struct buffer *words;
    uint64_t enough;
    const struct buffer *askers, *members; /* a byte for each row of a search in itself */
};

/* A search of a resident base by this many queries or fewer may share its pass with others. */
#define MOST_SHARED_QUERIES 256
#define MANY_QUERIES 16384

struct search {
    struct row_set queries, base;
    enum gc_metric metric;
    struct space space;
    bool is_in_itself; /* the two sets are the same rows */
    uint64_t k;        /* or 0, and then the next two */
    double radius;
    struct collector *collector;
    enum gc_dtype distance_dtype;

    bool exclude_self;
    uint64_t self_offset;         /* query i is row i + this, in the whole of each set */
    const struct buffer *visible; /* a byte for each row of the whole base, or NULL for all */
    bool is_symmetric;            /* by radius, in itself: a query finds no row before its own */

    struct view resident;  /* the base as the job has it, if what is prepared may stay with it */
    uint64_t full_queries; /* by view_full_size */
    bool may_decline;      /* as for a call */
    bool base_moves;       /* between searches, so the queries give the centre and the scale */
    bool repeats;          /* many times, in a job that reports its own progress */
    bool adds_alike; /* a distance's bits must not depend on the variant, k or the other rows */
    bool queries_are_scratch; /* so there is no room for a second copy */
};

/* A search that one variant has made ready. Its members are for this folder alone, and its memory
 * is the run's scratch. */
struct searcher {
    struct search search;
    const struct search_variant *variant;
    const uint64_t *knobs;
    void *state;            /* the variant's */
    struct measure measure; /* what rows are centred in */
    struct buffer *status;
    uint32_t last_status[STATUS_COUNT];
    bool knows_status; /* nothing has been launched since those were read */
    const bool *has_moved;
    bool follows_moves;
    uint64_t skipped_pairs;
};

/* Takes all the workspace, and packs what will not change. */
void searcher_prepare(struct run *run, struct searcher *searcher, const struct variant *variant,
                      const uint64_t *knobs, struct search search);

/* With `base_moves`: the rows for the next search. `has_moved` may be NULL. Otherwise it says which
 * rows differ from those of the last search, whose answer must still be in `index`. */
void searcher_move_base(struct searcher *searcher, struct buffer *base, const bool *has_moved);

/* Whether it makes use of that, by screening only the rows that have moved. */
static inline bool searcher_follows_moves(const struct searcher *searcher)
{
    return searcher->follows_moves;
}

/* What that has spared, counted in whole queries. */
static inline uint64_t searcher_skipped(const struct searcher *searcher)
{
    return searcher->skipped_pairs / max_u64(searcher->search.base.rows.count, 1);
}

/* Fills `index` and `distance`, both [queries, k]; `distance` may be NULL, which is faster.
 * Places for which there are too few rows get -1 and infinity. By radius, both are NULL. */
void searcher_search(struct run *run, struct searcher *searcher, struct buffer *index,
                     struct buffer *distance);

/* Must follow the last search, and at least every 2^32 queries. Waits, and fails if either set
 * holds a value that is not finite, in which case some of `index` has been left as it was. */
void searcher_finish(struct run *run, struct searcher *searcher);

/* Prepares, searches and finishes. */
void search_once(struct run *run, const struct variant *variant, const uint64_t *knobs,
                 struct search search, struct buffer *index, struct buffer *distance);
