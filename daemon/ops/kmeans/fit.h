/* Points and centroids, as kmeans and cluster_sums both take them, and one pass over the points. */
#pragma once

#include "daemon/ops/kmeans/shortlist.h"
#include "daemon/ops/search/search.h"

enum { IN_POINTS, IN_CENTROIDS, IN_WEIGHTS };

struct fit {
    struct clusters clusters;
    const struct call *call;
    struct search search;
    struct searcher searcher; /* of one problem that is not streamed */
    uint64_t unended_rows;    /* searched since the last searcher_finish */
    struct shortlists shortlists;
    struct buffer *centroids, *moved;
    bool *has_moved;                 /* for each centroid, if the searcher wants to know */
    bool knows_move;                 /* nothing else has changed since the last search */
    struct buffer *summed, *changed; /* for clusters_mark_changes, if that pays */
    bool has_summed;
    bool sums_all; /* since nearly all the centroids moved last time */
    struct gc_layout point_layout, centroid_layout;
    bool has_labels;
    struct buffer *batch_tables;
    const bool *is_live; /* in a batch, the host's copy of the clusters' `live` */
};

/* For an op's check. `points` is [n, d] or [b, n, d]. */
int fit_check(const struct gc_layout *points, const struct gc_array *weights, enum gc_metric metric,
              struct gc_error *err);

/* All the rows of a batch, as one set. */
struct gc_layout fit_flattened(const struct gc_layout *rows);

/* `fit` comes with its clusters' `metric`, `real` and `k` for one problem, and `carried` if that is
 * wanted. One problem may be taken as a batch of `copies`. */
void fit_begin(struct run *run, struct fit *fit, const struct call *call, uint64_t copies);

/* Fails the run if a point is not finite. */
void fit_inspect_points(struct run *run, const struct fit *fit);

/* Sets the centroids from the call's input, which has this name. */
void fit_take_centroids(struct run *run, struct fit *fit, const char *name);

/* Makes ready for many passes, which skip what cannot have changed since the one before. */
void fit_expect_passes(struct run *run, struct fit *fit);

/* Takes `moved` as the centroids. */
void fit_accept_move(struct run *run, struct fit *fit);

/* After the centroids have changed in any other way. */
void fit_restart(struct fit *fit);

/* The next pass then owes nothing to the last one's labels. */
void fit_distrust_labels(struct fit *fit);

enum { ASSIGN = 1, WITH_COSTS = 2, MOVE_CENTROIDS = 4 };
void fit_pass(struct run *run, struct fit *fit, unsigned tasks);
