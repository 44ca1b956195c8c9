/* What the kernels share that label the points (A) of many small problems at once. Each problem has
 * n points and k centroids, and counts its labels from its first centroid among all. */
#include "kernels/kmeans/args.h"
#include "kernels/primitives/metric.h"

#pragma options COLUMNS GROUP LANES

typedef WIDE(REAL, LANES) reals;
typedef WIDE(MASK(COMPUTE), LANES) places;

#define EPSILON CAT(EPSILON_, COMPUTE)
#define EPSILON_f32 0x1p-23f
#define EPSILON_f64 0x1p-52
#define UNDERFLOW CAT(UNDERFLOW_, COMPUTE) /* more than that can lose */
#define UNDERFLOW_f32 0x1p-100f
#define UNDERFLOW_f64 0x1p-1000

DEFINE_LOAD_64(load_centroid, COMPUTE)

struct nearest {
    float64 total;
    uint label;
};

INLINE void take_centroid(struct nearest *nearest, global const STORED(A) * point,
                          global const REAL *centroids, uint j)
{
    float64 total = F64(0);
    for (uint c = 0; c < COLUMNS; c++)
        total = take_64(total, load_a_64(point + c), load_centroid(centroids + j * COLUMNS + c));
    if (f64_less(total, nearest->total))
        *nearest = (struct nearest){total, j};
}

#define LESSER(a, b) (GPU ? fmin(a, b) : (a) < (b) ? (a) : (b))
#define GREATER(a, b) (GPU ? fmax(a, b) : (a) < (b) ? (b) : (a))

struct best_two {
    reals best, second;
    places place;
};
#define NO_BEST_TWO ((struct best_two){INFINITY, INFINITY, 0})

INLINE void take_total(struct best_two *two, reals total, uint place)
{
    const reals loser = GREATER(total, two->best);
    two->place = total < two->best ? (places)place : two->place;
    two->best = LESSER(total, two->best);
    two->second = LESSER(loser, two->second);
}

/* A problem's table is its centre, and then its centroids in runs: half the square of each, and for
 * each column minus the values, all about that centre. */
typedef WIDE(REAL, SCREENED_RUN) line;
#define CENTRE_LINES ((COLUMNS + SCREENED_RUN - 1) / SCREENED_RUN)
#define RUNS(k) (((k) + SCREENED_RUN - 1) / SCREENED_RUN)
#define PADDED(k) (((k) + PADDED_CENTROIDS - 1) / PADDED_CENTROIDS * PADDED_CENTROIDS)
#define TABLE_LINES(k) (CENTRE_LINES + RUNS(PADDED(k)) * (COLUMNS + 1))

/* A work-item takes a centroid, padding included. */
kernel void centre_batch(global const REAL *restrict centroids, uint k, ulong first, ulong end,
                         global line *restrict tables)
{
    const ulong item = first + get_global_id(0), problem = item / PADDED(k);
    const uint j = item % PADDED(k);
    if (item >= end)
        return;
    centroids += problem * k * COLUMNS;
    tables += problem * TABLE_LINES(k);
    global REAL *own = (global REAL *)(tables + CENTRE_LINES + j / SCREENED_RUN * (COLUMNS + 1)) +
                       j % SCREENED_RUN;
    REAL square = 0;
    for (uint c = 0; c < COLUMNS; c++) {
        REAL centre = 0;
        UNROLLED (sample, 8)
            centre = fma(centroids[sample * k / 8 * COLUMNS + c], (REAL)0.125f, centre);
        const REAL value = own[(1 + c) * SCREENED_RUN] =
            j < k ? centre - centroids[j * COLUMNS + c] : 0;
        square = fma(value, value, square);
        if (j == 0)
            ((global REAL *)tables)[c] = centre;
    }
    *own = j < k ? square / 2 : INFINITY;
}

/* A centroid that scores more than this is further than the best one, in float64 too.
 *
 * With X and C the lengths of the point and of that centroid, a rival that is truly as near is no
 * longer than 2X + C. So the terms of both scores come to less than 6 X^2 + 4 C^2, of which
 * `errors` times EPSILON may be lost. It is doubled at first, to overflow wherever a score could.
 */
INLINE reals limit_of(reals best, reals square, reals bias, int errors)
{
    return best + (12 * square + 16 * bias) * (errors * EPSILON / 2) + UNDERFLOW;
}

/* A problem has `blocks` groups, and is passed over if its clusters are not `live`. */
#define LABEL_PARAMETERS                                                                           \
    global const STORED(A) *restrict a, global const REAL *restrict centroids,                     \
        global const line *restrict tables, uint n, uint k, uint blocks,                           \
        global const uchar *restrict live, uint first_group, global long *restrict labels
