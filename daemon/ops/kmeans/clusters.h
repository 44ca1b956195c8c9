/* The parts of k-means: the points' weights, the first centres, and moving centroids to their
 * means. The host sees only sums, labels of empty clusters, and the few values that it
 * draws from. */
#pragma once

#include "daemon/ops/primitives/rows.h"

#define ITEM_GROUP 64

struct clusters {
    struct row_set points;
    uint64_t n, k;
    enum gc_dtype real;
    bool in_groups;         /* its kernels are those for a GPU */
    struct buffer *weights; /* float64, or NULL for all ones */
    double *host_weights;   /* the same */
    double total_weight;    /* of those */
    struct buffer *labels;  /* int64 */
    struct buffer *counts;  /* int64, for each cluster */
    struct buffer *costs;   /* float64, for each point: a distance, or k-means++'s cost */
    struct buffer *carried; /* NULL, or for each coordinate of each cluster, its sum and weight */

    struct program program;
    uint64_t sort_group, run_rows, runs, piece_items, most_pieces;
    struct buffer *histograms, *offsets, *ranks, *starts, *order, *sums, *changes;
    /* One for each cluster and each `span` of its columns, with the clusters' first spans first. */
    uint64_t span, change_count;
    struct change {
        double moved, weight;
    } *host_changes;
};

/* Fills in all from `program` on. */
void clusters_begin(struct run *run, struct clusters *c);

/* The same, for the points of one piece of the input. */
struct clusters clusters_of_piece(struct run *run, const struct clusters *c,
                                  const struct stream_piece *piece);

/* Sets `counts` from `labels`. */
void clusters_count(struct run *run, const struct clusters *c);

/* Writes to `moved` the means by `labels`, over this piece and those before it, and
 * sets `changes`. */
void clusters_move(struct run *run, const struct clusters *piece, const struct buffer *old,
                   struct buffer *moved);

/* Gives the points with the largest `costs` to the `empty` clusters that have no weight in
 * `host_changes`, by changing their labels. Returns the weighted sum of the costs. */
double clusters_fill_empty(struct run *run, const struct clusters *c, uint64_t empty);

/* Fails the run, for a sum or a square that float64 cannot hold. */
void clusters_refuse_range(struct run *run);

/* The weighted sum of `costs`, which are distances to `centroids`. It fails the run if they have
 * overflowed, or may have underflowed. */
double clusters_total_cost(struct run *run, const struct clusters *c,
                           const struct buffer *centroids);

/* The mean over columns of the variance of the points that have any weight. */
double clusters_variance(struct run *run, const struct clusters *c);

/* Writes the points with these indices to `to`, as the real type. It uses up `rows`. */
void clusters_copy_rows(struct run *run, const struct clusters *c, uint64_t *rows, uint64_t count,
                        struct buffer *to);

/* Greedy k-means++. `random` is erand48's state. */
void clusters_seed(struct run *run, const struct clusters *c, unsigned short random[3],
                   struct buffer *centroids);
