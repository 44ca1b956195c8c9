/* The metrics, and the two sets of rows that they compare: A and B are their tags, and COMPUTE the
 * float type's. The host's half is daemon/ops/primitives/rows.h. */
#include "kernels/primitives/element.h"

#pragma options A B COMPUTE METRIC

#define IS_PRODUCT (METRIC == COSINE || METRIC == DOT)

#define REAL STORED(COMPUTE)

/* A distance starts at 0, takes each pair of coordinates with TAKE, and ends with finish(). JOIN
 * combines two that took different coordinates. Both macros work on vectors too. */
#if METRIC == CHEBYSHEV
#define JOIN(a, b) ((b) > (a) | (b) != (b) ? (b) : (a))
#else
#define JOIN(a, b) ((a) + (b))
#endif

#if METRIC == SQEUCLIDEAN || METRIC == EUCLIDEAN
#define TAKE(total, x, y) fma((x) - (y), (x) - (y), total)
#elif IS_PRODUCT
#define TAKE(total, x, y) fma(x, y, total)
#else
#define TAKE(total, x, y) JOIN(total, fabs((x) - (y)))
#endif

INLINE REAL finish(REAL total)
{
    if (METRIC == COSINE)
        return total > 1 ? 0 : total < -1 ? 2 : 1 - total;
    return METRIC == EUCLIDEAN ? sqrt(total) : total;
}

/* Only the products of float64 values can leave float64's range. */
#define IS_FLOAT64(tag) (KIND(tag) == FLOATING && sizeof(STORED(tag)) == 8)
#define MAY_LEAVE_RANGE ((IS_FLOAT64(A) || IS_FLOAT64(B)) && METRIC < MANHATTAN)
#define IS_IN_RANGE(sum) (fabs(sum) >= 0x1p-900 && fabs(sum) < INFINITY)

/* Stands for a distance that is not 0, but too small for float64. */
#define TOO_SMALL 0x1p-1074

/* Under cosine each row is scaled to length 1 as it is loaded, so no product can overflow. */
#define SCALED(x, scale) (METRIC == COSINE ? (x) * (scale) : (x))

/* A point of no weight costs nothing, even if its distance has overflowed. */
#define WEIGHED(distance, weight) ((weight) > 0 ? (weight) * (distance) : 0)

#define TABLE_PARAMETERS                                                                           \
    global const STORED(A) *restrict a, global const REAL *restrict a_scales,                      \
        global const STORED(B) *restrict b, global const REAL *restrict b_scales,                  \
        global REAL *restrict out, struct table t

DEFINE_LOAD(load_a, A, REAL, 1, FETCH_ALIGNED)
DEFINE_LOAD(load_b, B, REAL, 1, FETCH_ALIGNED)
#define A_AT(i, k) SCALED(load_a(a + (i) * t.a.row_stride + (k) * t.a.column_stride), a_scales[i])
#define B_AT(j, k) SCALED(load_b(b + (j) * t.b.row_stride + (k) * t.b.column_stride), b_scales[j])
#define CELL(i, j) out[(i) * t.a_stride + (j) * t.b_stride]
