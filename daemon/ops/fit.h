/* Points and centroids, as kmeans and cluster_sums both take them, and one pass over the points. */
#pragma once

#include "daemon/ops/clusters.h"

enum { IN_CENTROIDS = IN_POINTS + 1, IN_WEIGHTS };

struct fit {
    struct clusters clusters;
    struct search search;
    uint64_t unended_rows; /* searched since the last search_end */
    struct buffer *centroids, *moved;
    struct gc_layout turned;
    double tolerance;
    bool has_labels;
    bool is_quiet; /* it is one round of a trial, which reports its own progress */
};

/* For an op's check. */
int fit_check(const struct gc_layout *points, const struct gc_array *weights, struct gc_error *err);

/* `fit` comes with its clusters' `counts`, and `carried` if that is wanted. `centroids` is
 * row-major, and must outlive it. */
void fit_begin(struct run *run, struct fit *fit, const struct gc_layout *points,
               const struct gc_layout *centroids, const struct gc_layout *weights);

/* Sets the centroids from the input that has this name and layout. */
void fit_take_centroids(struct run *run, struct fit *fit, const char *name,
                        const struct gc_layout *layout);

enum { ASSIGN = 1, WITH_COSTS = 2, MOVE_CENTROIDS = 4 };
void fit_sweep(struct run *run, struct fit *fit, unsigned tasks);

/* For a probe: clouds far apart, with point i in cloud i % PROBE_CLOUDS, and the first point of
 * each as its centroid. */
enum { PROBE_POINTS = 1201, PROBE_CLOUDS = 3, PROBE_COLUMNS = 36 };
const float *fit_probe_clouds(struct probe *probe, struct gc_array *points,
                              struct gc_array *centroids);
