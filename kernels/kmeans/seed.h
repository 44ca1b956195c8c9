/* k-means++. A point's cost is its weight times its squared distance to the nearest centre so far.
 * A group takes one block of points (A), and sums[n][block] is their cost if row trials[n] of B
 * became a centre. Bit n of a point's `gains` says that its own would fall. A lone trial is the
 * first centre, and sets the costs. A holds the points from `first_row` on. */
#include "kernels/kmeans/args.h"
#include "kernels/primitives/metric.h"

#define SEED_PARAMETERS                                                                            \
    global const STORED(A) *restrict a, global const STORED(B) *restrict b, struct pair_of_sets p, \
        ulong first_row, global const double *restrict weights, global double *costs,              \
        global uint *gains, struct trials trials, ulong block_rows, ulong first_block,             \
        ulong blocks, global double *restrict sums, global const double *restrict parts
