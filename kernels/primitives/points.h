/* The rows of A as points in a space of a few COLUMNS, which may be a periodic box. REAL is
 * float64.
 */
#include "kernels/primitives/metric.h"

#pragma options COLUMNS IS_PERIODIC

#define SIDE(period, column) f64_of_bits((period).sides[(column) % MAX_PERIODS])

#define POINT_PARAMETERS global const STORED(A) *restrict a, struct rows rows, struct period period
#define POINT_ARGUMENTS a, rows, period

struct point {
    float64 at[COLUMNS];
};

/* Rounding may give `side` itself, which does no harm. */
static float64 wrapped(float64 x, float64 side)
{
    const float64 rest = f64_fmod(x, side);
    return f64_less(rest, F64(0)) ? f64_add(rest, side) : rest;
}

INLINE struct point load_point(POINT_PARAMETERS, ulong row)
{
    struct point p;
    UNROLLED (c, COLUMNS) {
        const float64 x = load_a(a + row * rows.row_stride + c * rows.column_stride);
        const float64 side = SIDE(period, c);
        p.at[c] =
            IS_PERIODIC && f64_is_finite(side) && (f64_less(x, F64(0)) || f64_at_most(side, x))
                ? wrapped(x, side)
                : x;
    }
    return p;
}
