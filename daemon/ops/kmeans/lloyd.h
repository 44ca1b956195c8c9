/* Lloyd's iterations, for each problem of a fit until it has converged. */
#pragma once

#include "daemon/ops/kmeans/fit.h"

struct outcome {
    double last_cost; /* when a cluster was last empty */
    int64_t iterations;
    bool converged;
};

struct lloyd {
    struct fit fit;
    const struct gc_kmeans_args *args;
    struct outcome *outcomes; /* for each problem */
    bool *is_live;            /* in a batch, for each cluster: its problem goes on */
    struct buffer *live;
    struct buffer *standings, *needs_host; /* for a batch of small problems */
    struct standing *host_standings;
    bool has_repaired; /* in the last iteration, as it then may in the next */
    bool is_quiet;     /* it is one round of a benchmark, which reports its own progress */
};

/* Once its fit has begun. */
void lloyd_begin(struct run *run, struct lloyd *l);

/* From the fit's centroids. It leaves their labels, and each problem's outcome and cost. */
void lloyd_converge(struct run *run, struct lloyd *l);
