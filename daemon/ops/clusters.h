/* The parts of k-means: the points' weights, the first centres, and moving centroids to their
 * means. The host sees only sums, labels of empty clusters, and the few values that it draws from.
 */
#pragma once

#include "daemon/ops/search.h"

#define ITEM_GROUP 64

struct clusters {
    struct row_set points;
    uint64_t n, k;
    enum gc_dtype real;
    struct buffer *weights; /* float64, or NULL for all ones */
    double *host_weights;   /* the same */
    struct buffer *labels;  /* int64 */
    struct buffer *counts;  /* int64, for each cluster */
    struct buffer *costs;   /* float64, for each point: a distance, or k-means++'s cost */

    struct program program;
    uint64_t sort_group, run_rows, runs, piece_items, most_pieces;
    struct buffer *tallies, *offsets, *ranks, *starts, *order, *sums, *changes;
    struct change {
        double moved, weight;
    } *host_changes;
};

/* Fills in all from `program` on. */
void clusters_begin(struct run *run, struct clusters *c);

/* Sets `counts` from `labels`. */
void clusters_count(struct run *run, const struct clusters *c);

/* Writes the means by `labels` to `moved`, and fills in host_changes. */
void clusters_move(struct run *run, const struct clusters *c, const struct buffer *old,
                   struct buffer *moved);

/* The weighted sum of `costs`. */
double clusters_total_cost(struct run *run, const struct clusters *c);

/* The mean over columns of the points' variance. */
double clusters_variance(struct run *run, const struct clusters *c);

/* Greedy k-means++. `random` is erand48's state. */
void clusters_seed(struct run *run, const struct clusters *c, unsigned short random[3],
                   struct buffer *centroids);
