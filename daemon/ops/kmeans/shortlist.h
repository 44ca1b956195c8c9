/* Labelling points by their shortlists: the few centroids that were nearest, and bounds on the
 * rest. The kernels' half is kernels/kmeans/shortlist.cl. */
#pragma once

#include "daemon/ops/kmeans/clusters.h"

struct shortlists {
    struct buffer *lists; /* NULL if they would not pay */
    struct buffer *drifts, *counts;
    double *host_drifts;
    double most_drift; /* of the last move; infinity if the labels have changed since in some other
                          way */
    double gap; /* a usual point's, from its own centroid to those off its list; NaN until known */
    double least_life; /* in iterations, for which lists must look like lasting */
    bool are_made;     /* for the centroids before the last move */
    uint64_t skipped;  /* points that were labelled without a search */
};

/* `full_n` is the number of points in the job, of which this may be a self-test. */
struct shortlists shortlists_new(struct run *run, const struct clusters *c, uint64_t full_n);

/* After the centroids have made the move that is in `host_changes`. */
void shortlists_note_move(struct run *run, struct shortlists *s, const struct clusters *c);

/* After labels or centroids have changed in any other way. */
void shortlists_forget(struct shortlists *s);

/* False if it would not pay, and then the points need a search. Otherwise it brings the labels up
 * to date. */
bool shortlists_assign(struct run *run, struct shortlists *s, const struct clusters *c,
                       const struct row_set *centroids);
