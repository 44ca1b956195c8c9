/* A work-item takes EACH vectors of LANES points of one problem. A point is decided by the first of
 * these whose runner-up is not within rounding: if it SCREENS, a product about the problem's
 * centre; the distance itself in REAL; and float64. */
#include "kernels/kmeans/batch.h"

#pragma options A_VECTOR EACH SCREENS

DEFINE_LOAD(load_a_vector, A, REAL, A_VECTOR, FETCH_ALIGNED)

/* Centroids whose loads are in flight at once. After a screen, a few work-items go through all the
 * centroids again, and the launch cannot end before they do. */
#define DEPTH (GPU && SCREENS && EACH > 1 ? 8 : 2)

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

static uint settled_label(global const STORED(A) * point, global const REAL *centroids, uint k)
{
    struct nearest nearest = {F64(INFINITY)};
#pragma unroll FP64 &&GPU ? DEPTH : 1
    for (uint j = 0; j < k; j++)
        take_centroid(&nearest, point, centroids, j);
    return nearest.label;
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

/* Sets the labels, and says of each vector whether they are all beyond doubt. As in
 * kernels/search/top_two.h, only the least score of each line and of each column is kept. */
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
        const reals limit = limit_of(across.best, size, bias, COLUMNS + 4);
        labels[m] = lines[m].place * SCREENED_RUN + across.place;
        is_sure[m] = true;
        UNROLLED (lane, LANES)
            is_sure[m] &= (LANE(REAL, across.second, lane) > LANE(REAL, limit, lane)) &
                          (LANE(REAL, lines[m].second, lane) > LANE(REAL, limit, lane));
    }
}

kernel GROUP_OF(GROUP) void label_batch(LABEL_PARAMETERS)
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
