/* The metrics, and the two sets of rows that they compare: A and B are their tags, and COMPUTE the
 * float type's. The host's half is daemon/ops/primitives/rows.h. */
#include "kernels/primitives/element.h"

#pragma options A B COMPUTE METRIC

#define IS_PRODUCT (METRIC == COSINE || METRIC == DOT)

#define REAL STORED(COMPUTE)
#define IS_SOFT_f32 0
#define IS_SOFT_f64 (!FP64)
#define IS_SOFT CAT(IS_SOFT_, COMPUTE) /* so REAL takes only the functions of float64.h */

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

#if FP64
#define take_64 TAKE
#else
INLINE float64 take_64(float64 total, float64 x, float64 y)
{
    const float64 gap = f64_abs(f64_sub(x, y));
    return METRIC == CHEBYSHEV   ? (f64_at_most(gap, total) ? total : gap)
           : METRIC == MANHATTAN ? f64_add(total, gap)
                                 : f64_fma(IS_PRODUCT ? x : gap, IS_PRODUCT ? y : gap, total);
}
#endif

INLINE REAL finish(REAL total)
{
#if IS_SOFT
    if (METRIC == COSINE)
        return f64_less(F64(1), total)    ? F64(0)
               : f64_less(total, F64(-1)) ? F64(2)
                                          : f64_sub(F64(1), total);
    return METRIC == EUCLIDEAN ? f64_sqrt(total) : total;
#else
    if (METRIC == COSINE)
        return total > 1 ? 0 : total < -1 ? 2 : 1 - total;
    return METRIC == EUCLIDEAN ? sqrt(total) : total;
#endif
}

/* Only the products of float64 values can leave float64's range. */
#define IS_FLOAT64(tag) (KIND(tag) == FLOATING && sizeof(STORED(tag)) == 8)
#define MAY_LEAVE_RANGE ((IS_FLOAT64(A) || IS_FLOAT64(B)) && METRIC < MANHATTAN)
#define IS_IN_RANGE(sum) (fabs(sum) >= 0x1p-900 && fabs(sum) < INFINITY)

/* Stands for a distance that is not 0, but too small for float64. */
#define TOO_SMALL 0x1p-1074

/* Under cosine each row is scaled to length 1 as it is loaded, so no product can overflow. */
#define SCALED(x, scale) (METRIC == COSINE ? (x) * (scale) : (x))
#define SCALED_64(x, scale) (METRIC == COSINE ? f64_mul(x, scale) : (x))

#define TABLE_PARAMETERS                                                                           \
    global const STORED(A) *restrict a, global const REAL *restrict a_scales,                      \
        global const STORED(B) *restrict b, global const REAL *restrict b_scales,                  \
        global REAL *restrict out, struct table t

DEFINE_LOAD_64(load_a_64, A)
DEFINE_LOAD_64(load_b_64, B)
#if IS_SOFT
#define load_a load_a_64
#define load_b load_b_64
#else
DEFINE_LOAD(load_a, A, REAL, 1, FETCH_ALIGNED)
DEFINE_LOAD(load_b, B, REAL, 1, FETCH_ALIGNED)
#endif
#define A_AT(i, k) SCALED(load_a(a + (i) * t.a.row_stride + (k) * t.a.column_stride), a_scales[i])
#define B_AT(j, k) SCALED(load_b(b + (j) * t.b.row_stride + (k) * t.b.column_stride), b_scales[j])
#define CELL(i, j) out[(i) * t.a_stride + (j) * t.b_stride]
