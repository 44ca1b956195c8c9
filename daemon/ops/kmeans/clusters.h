/* The parts of k-means: the points' weights, the first centres, and moving centroids to their
 * means. The host sees only sums, how far centroids move, and the distances that it draws by.
 *
 * A batch is held as one problem with the points and the clusters of all, in which a point only
 * ever takes a label from among its own problem's. */
#pragma once

#include "daemon/ops/primitives/rows.h"

#define ITEM_GROUP 64

struct problem {
    double total_weight;
    double blank_weight; /* under cosine: of its rows of zeros, which then count as having none */
    int weight_exponent; /* the power of two that its weights have been divided by */
    double variance;     /* the mean over columns, of the points that have any weight */
    double cost;
};

struct clusters {
    struct row_set points;
    uint64_t n, k; /* of all the problems */
    uint64_t problem_count;
    struct problem *problems;
    bool are_small; /* so a batch is labelled in one launch */
    enum gc_metric metric;
    enum gc_dtype real;
    bool in_groups;         /* its kernels are those for a GPU */
    struct buffer *weights; /* float64, or NULL for all ones */
    double *host_weights;   /* the same */
    struct buffer *scales;  /* under cosine: 1 / each point's length */
    struct buffer *labels;  /* int64 */
    struct buffer *counts;  /* int64, for each cluster */
    struct buffer *costs;   /* float64, for each point: the distance to its centroid */
    struct buffer *carried; /* NULL, or for each coordinate of each cluster, its sum and weight */
    const struct buffer *live; /* a byte for each cluster, true if it may move; or NULL for all */

    struct program program;
    uint64_t sort_group, mean_group, run_rows, runs, piece_items, most_pieces;
    struct buffer *histograms, *offsets, *ranks, *starts, *order, *sums, *changes;
    /* One for each cluster and each `span` of its columns, with the clusters' first spans first. */
    uint64_t span, change_count;
    struct change {
        double moved, weight;
    } *host_changes;
    struct buffer *movements; /* one for each problem */
    struct movement *host_movements;
    struct buffer *needs_host; /* a flag, while the device decides on convergence; or NULL */
};

/* Of one problem. */
static inline uint64_t clusters_n(const struct clusters *c)
{
    return c->n / c->problem_count;
}

static inline uint64_t clusters_k(const struct clusters *c)
{
    return c->k / c->problem_count;
}

static inline double clusters_weight(const struct clusters *c, uint64_t row)
{
    return c->host_weights ? c->host_weights[row] : 1;
}

#define CLUSTER_POINT_ARGS(c)                                                                      \
    .a = (c)->points.buffer, .rows = (c)->points.rows, .columns = (c)->points.columns
#define ITEM_GROUPS(count) ceil_div(count, ITEM_GROUP), ITEM_GROUP

/* Sums and means. */

/* Fills in all from `program` on. */
void clusters_begin(struct run *run, struct clusters *c);

/* The same, for the points of one piece of the input. */
struct clusters clusters_of_piece(struct run *run, const struct clusters *c,
                                  const struct stream_piece *piece);

/* Sets `counts` from `labels`. */
void clusters_count(struct run *run, const struct clusters *c);

/* Whether it pays to sum only the clusters that have changed. */
bool clusters_sum_slowly(const struct run *run, const struct clusters *c);

/* Adds to `live` those whose points differ from `summed`, and brings that up to date. It is a word
 * for each point, and says nothing at first. */
void clusters_mark_changes(struct run *run, const struct clusters *c, bool is_first,
                           struct buffer *summed, struct buffer *live);

/* Writes to `moved` the means by `labels`, over this piece and those before it, and
 * sets `changes`. */
void clusters_move(struct run *run, const struct clusters *piece, const struct buffer *old,
                   struct buffer *moved);

/* Brings `host_changes` up to date, by the next wait. */
void clusters_fetch_changes(struct run *run, const struct clusters *c);

/* Of one centroid, from the changes that were fetched. */
double clusters_squared_move(const struct clusters *c, uint64_t label);

/* Sets `movements` from `changes`. Unless the device decides on convergence, it waits for
 * `host_movements`. */
void clusters_total_changes(struct run *run, const struct clusters *c);

/* Makes unit vectors of the centroids that have moved, or with no `old` of all. */
void clusters_normalise(struct run *run, const struct clusters *c, const struct buffer *old,
                        struct buffer *moved);

/* Gives a problem's points with the largest `costs` to its clusters that have no weight in
 * `host_changes`, by changing their labels. Returns the weighted sum of its costs. */
double clusters_fill_empty(struct run *run, const struct clusters *c, uint64_t problem);

/* Weights. */

/* From an input, which may be absent. Copies of a problem each take the same. Under cosine it also
 * finds the scales. */
void clusters_take_weights(struct run *run, struct clusters *c, struct view given);

/* Only the ratios of a problem's weights matter, so very large or small ones are brought near 1. */
void clusters_rescale_weights(struct run *run, const struct clusters *c);

/* Figures of each problem. */

/* Fails the run, for a sum or a square that float64 cannot hold. */
void clusters_refuse_range(struct run *run);

/* Sets `costs` from `labels`. */
void clusters_measure_costs(struct run *run, const struct clusters *c,
                            const struct row_set *centroids);

/* Sets each `cost` to the weighted sum of `costs`, which are distances to `centroids`. It fails the
 * run if they have overflowed, or may have underflowed. */
void clusters_total_costs(struct run *run, const struct clusters *c,
                          const struct buffer *centroids);

void clusters_find_variances(struct run *run, const struct clusters *c);

/* The first centres of one problem, as rows of all the points. `random` is erand48's state. */

void clusters_seed_greedily(struct run *run, const struct clusters *c, uint64_t problem,
                            unsigned short random[3], uint32_t *rows);
void clusters_seed_randomly(struct run *run, const struct clusters *c, uint64_t problem,
                            unsigned short random[3], uint32_t *rows);
