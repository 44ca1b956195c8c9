/* Labels the points (A) of many small problems at once. Each has n points and k centroids, and
 * counts its labels from its first centroid among all. A work-item takes EACH vectors of LANES
 * points of one problem. A point is decided by the first of these whose runner-up is not within
 * rounding: if it SCREENS, a product about the problem's centre; the distance itself in REAL; and
 * float64. */
#include "kernels/kmeans/args.h"
#include "kernels/primitives/metric.h"

#pragma options A_VECTOR COLUMNS EACH GROUP LANES SCREENS

typedef WIDE(REAL, LANES) reals;
typedef WIDE(MASK(COMPUTE), LANES) places;

#define EPSILON CAT(EPSILON_, COMPUTE)
#define EPSILON_f32 0x1p-23f
#define EPSILON_f64 0x1p-52
#define UNDERFLOW CAT(UNDERFLOW_, COMPUTE) /* more than that can lose */
#define UNDERFLOW_f32 0x1p-100f
#define UNDERFLOW_f64 0x1p-1000

DEFINE_LOAD_64(load_centroid, COMPUTE)
DEFINE_LOAD(load_a_vector, A, REAL, A_VECTOR, FETCH_ALIGNED)

/* Centroids whose loads are in flight at once. After a screen, a few work-items go through all the
 * centroids again, and the launch cannot end before they do. */
#define DEPTH (GPU && SCREENS && EACH > 1 ? 8 : 2)

static uint settled_label(global const STORED(A) * point, global const REAL *centroids, uint k)
{
    uint label = 0;
    float64 least = F64(INFINITY);
#pragma unroll FP64 &&GPU ? DEPTH : 1
    for (uint j = 0; j < k; j++) {
        float64 total = F64(0);
        for (uint c = 0; c < COLUMNS; c++)
            total =
                take_64(total, load_a_64(point + c), load_centroid(centroids + j * COLUMNS + c));
        if (f64_less(total, least))
            label = j, least = total;
    }
    return label;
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

/* A vector's points are GROUP apart, and those past the end are the last one again. */
#define POINT(first, lane) (a + (ulong)min((first) + (lane) * GROUP, n - 1) * COLUMNS)

INLINE void load_points(global const STORED(A) * a, uint n, uint first, reals *x)
{
    UNROLLED (lane, LANES)
        UNROLLED (v, COLUMNS / A_VECTOR) {
            const WIDE(REAL, A_VECTOR) some = load_a_vector(POINT(first, lane) + v * A_VECTOR);
            UNROLLED (c, A_VECTOR)
                LANE(REAL, x[v * A_VECTOR + c], lane) = LANE(REAL, some, c);
        }
}

static places direct_labels(global const STORED(A) * a, uint n, uint first,
                            global const REAL *centroids, uint k)
{
    reals x[COLUMNS];
    struct best_two two = NO_BEST_TWO;
    load_points(a, n, first, x);
#pragma unroll DEPTH
    for (uint j = 0; j < k; j++) {
        reals total = 0;
        UNROLLED (c, COLUMNS)
            total = TAKE(total, x[c], centroids[j * COLUMNS + c]);
        take_total(&two, total, j);
    }
    const reals limit = two.best * (1 + 2 * (COLUMNS + 4) * EPSILON) + UNDERFLOW;
    UNROLLED (lane, LANES)
        if (!(LANE(REAL, two.second, lane) > LANE(REAL, limit, lane)))
            LANE(MASK(COMPUTE), two.place, lane) = settled_label(POINT(first, lane), centroids, k);
    return two.place;
}

/* A problem's table is its centre, and then its centroids in runs: half the square of each, and for
 * each column minus the values, all about that centre. */
typedef WIDE(REAL, SCREENED_RUN) line;
#define CENTRE_LINES ((COLUMNS + SCREENED_RUN - 1) / SCREENED_RUN)
#define RUNS(k) (((k) + SCREENED_RUN - 1) / SCREENED_RUN)
#define TABLE_LINES(k) (CENTRE_LINES + RUNS(k) * (COLUMNS + 1))

/* A work-item takes a centroid, padding included. */
kernel void centre_batch(global const REAL *restrict centroids, uint k, ulong first, ulong end,
                         global line *restrict tables)
{
    const ulong item = first + get_global_id(0), problem = item / (RUNS(k) * SCREENED_RUN);
    const uint j = item % (RUNS(k) * SCREENED_RUN);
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

/* Sets the labels, and says of each vector whether they are all beyond doubt. As in
 * kernels/search/top_two.h, only the least score of each line and of each column is kept.
 *
 * With X and C the lengths of the point and of its best centroid, a rival that is truly as near is
 * no longer than 2X + C. So the errors of both scores, and those of float64 itself, come to less
 * than (COLUMNS + 4) EPSILON (6 X^2 + 4 C^2). */
INLINE void screen(global const STORED(A) * a, uint n, uint first, global const line *table, uint k,
                   places *labels, bool *is_sure)
{
    reals x[EACH][COLUMNS], columns[EACH][SCREENED_RUN];
    struct best_two lines[EACH];
    UNROLLED (m, EACH) {
        load_points(a, n, first + m * LANES * GROUP, x[m]);
        UNROLLED (c, COLUMNS)
            x[m][c] -= ((global const REAL *)table)[c];
        UNROLLED (j, SCREENED_RUN)
            columns[m][j] = INFINITY;
        lines[m] = NO_BEST_TWO;
    }
    table += CENTRE_LINES;
#pragma unroll 1
    for (uint run = 0; run < RUNS(k); run++) {
        reals scores[EACH][SCREENED_RUN];
        UNROLLED (c, COLUMNS + 1) {
            global const line *values = table + run * (COLUMNS + 1) + c;
            const line held = *values;
            UNROLLED (j, SCREENED_RUN) {
                const reals value = GPU ? LANE(REAL, held, j) : ((global const REAL *)values)[j];
                UNROLLED (m, EACH)
                    scores[m][j] = c == 0 ? value : fma(x[m][max(c - 1, 0)], value, scores[m][j]);
            }
        }
        UNROLLED (m, EACH) {
            reals least = INFINITY;
            UNROLLED (j, SCREENED_RUN) {
                columns[m][j] = LESSER(scores[m][j], columns[m][j]);
                least = LESSER(scores[m][j], least);
            }
            take_total(lines + m, least, run);
        }
    }
    UNROLLED (m, EACH) {
        struct best_two across = NO_BEST_TWO;
        reals size = 0, bias;
        UNROLLED (j, SCREENED_RUN)
            take_total(&across, columns[m][j], j);
        UNROLLED (c, COLUMNS)
            size = fma(x[m][c], x[m][c], size);
        const places at = lines[m].place * (COLUMNS + 1) * SCREENED_RUN + across.place;
        UNROLLED (lane, LANES)
            LANE(REAL, bias, lane) = ((global const REAL *)table)[LANE(MASK(COMPUTE), at, lane)];
        /* Doubled at first, so as to overflow wherever a score could. */
        const reals limit =
            across.best + (12 * size + 16 * bias) * ((COLUMNS + 4) * EPSILON / 2) + UNDERFLOW;
        labels[m] = lines[m].place * SCREENED_RUN + across.place;
        is_sure[m] = true;
        UNROLLED (lane, LANES)
            is_sure[m] &= (LANE(REAL, across.second, lane) > LANE(REAL, limit, lane)) &
                          (LANE(REAL, lines[m].second, lane) > LANE(REAL, limit, lane));
    }
}

/* A problem has `blocks` groups, and is passed over if its clusters are not `live`. */
kernel GROUP_OF(GROUP) void label_batch(global const STORED(A) *restrict a,
                                        global const REAL *restrict centroids,
                                        global const line *restrict tables, uint n, uint k,
                                        uint blocks, global const uchar *restrict live,
                                        uint first_group, global long *restrict labels)
{
    const uint group = first_group + get_group_id(0), problem = group / blocks;
    const uint start = group % blocks * (GROUP * LANES * EACH) + get_local_id(0);
    if (start >= n || (live && !live[problem * k]))
        return;
    a += (ulong)problem * n * COLUMNS;
    places found[EACH];
    bool is_sure[EACH] = {false};
    if (SCREENS)
        screen(a, n, start, tables + (ulong)problem * TABLE_LINES(k), k, found, is_sure);
    UNROLLED (m, EACH) {
        const uint first = start + m * LANES * GROUP;
        if (!is_sure[m] && first < n)
            found[m] = direct_labels(a, n, first, centroids + (ulong)problem * k * COLUMNS, k);
        UNROLLED (lane, LANES)
            if (first + lane * GROUP < n)
                labels[(ulong)problem * n + first + lane * GROUP] =
                    problem * k + LANE(MASK(COMPUTE), found[m], lane);
    }
}
