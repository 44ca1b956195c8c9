/* Exact nearest neighbours, for nearest, knn and kmeans. docs/search.md gives the method, and
 * kernels/search/search.h is the kernels' half. This is all that a user of a search sees. */
#pragma once

#include "daemon/ops/primitives/rows.h"

/* What decides which variants can run a search, and which is best. */
struct search_shape {
    const struct gc_layout *queries;
    uint64_t base_rows;
    enum gc_metric metric;
    uint64_t k;
};

/* The second has the variants that find only the one nearest row, too. */
extern const struct family knn_family, nearest_family;

/* For an op's check, once its `search_shape` can be called: sets the plan's flavour and FLOPs. */
void search_plan(struct plan *plan);

/* Whether the variant is one for GPUs. An op that runs it on a CPU, as tests do, then uses its own
 * kernels for GPUs too. */
bool search_is_for_gpus(const struct variant *variant);

struct search {
    struct row_set queries, base;
    enum gc_metric metric;
    uint64_t k;
    bool exclude_self;
    bool base_moves; /* between searches, so the queries give the centre and the scale */
    bool repeats;    /* many times, in a job that reports its own progress */
    bool is_partial; /* its distances will meet another search's, so must be added the same way */
    bool queries_are_scratch; /* so there is no room for a second copy */
    enum gc_dtype distance_dtype;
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
};

/* Takes all the workspace, and packs what will not change. */
void searcher_prepare(struct run *run, struct searcher *searcher, const struct variant *variant,
                      const uint64_t *knobs, struct search search);

/* With `base_moves`: the rows for the searches that follow. */
void searcher_move_base(struct searcher *searcher, struct buffer *base);

/* Fills `index` and `distance`, both [queries, k]; `distance` may be NULL, which is faster.
 * A query's last place is left as it was if exclude_self leaves too few rows. */
void searcher_search(struct run *run, struct searcher *searcher, struct buffer *index,
                     struct buffer *distance);

/* Must follow the last search, and at least every 2^32 queries. Waits, and fails if either set
 * holds a value that is not finite, in which case some of `index` has been left as it was. */
void searcher_finish(struct run *run, struct searcher *searcher);

/* Prepares, searches and finishes. */
void search_once(struct run *run, const struct variant *variant, const uint64_t *knobs,
                 struct search search, struct buffer *index, struct buffer *distance);
