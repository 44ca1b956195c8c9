/* Points and centroids, as kmeans and cluster_sums both take them, and one pass over the points. */
#pragma once

#include "daemon/ops/kmeans/clusters.h"
#include "daemon/ops/search/search.h"

enum { IN_POINTS, IN_CENTROIDS, IN_WEIGHTS };

struct fit {
    struct clusters clusters;
    const struct call *call;
    struct search search;
    struct searcher searcher; /* unless the points are streamed, when each piece has its own */
    uint64_t unended_rows;    /* searched since the last searcher_finish */
    struct buffer *centroids, *moved;
    struct gc_layout transposed;
    double tolerance;
    bool has_labels;
    bool is_quiet; /* it is one round of a benchmark, which reports its own progress */
};

/* For an op's check. */
int fit_check(const struct gc_layout *points, const struct gc_array *weights, struct gc_error *err);

/* `fit` comes with its clusters' `counts`, and `carried` if that is wanted. `centroids` is
 * row-major, and must outlive it. */
void fit_begin(struct run *run, struct fit *fit, const struct call *call,
               const struct gc_layout *centroids);

/* Sets the centroids from the call's input, which has this name. */
void fit_take_centroids(struct run *run, struct fit *fit, const char *name);

enum { ASSIGN = 1, WITH_COSTS = 2, MOVE_CENTROIDS = 4 };
void fit_pass(struct run *run, struct fit *fit, unsigned tasks);
