/* The rows of A as points in a space of a few COLUMNS, which may be a periodic box. REAL is double.
 */
#include "kernels/primitives/metric.h"

#pragma options COLUMNS IS_PERIODIC

#define SIDE(period, column) as_double((period).sides[(column) % MAX_PERIODS])

#define POINT_PARAMETERS global const STORED(A) *restrict a, struct rows rows, struct period period
#define POINT_ARGUMENTS a, rows, period

struct point {
    double at[COLUMNS];
};

/* Rounding may give `side` itself, which does no harm. */
static double wrapped(double x, double side)
{
    const double rest = fmod(x, side);
    return rest < 0 ? rest + side : rest;
}

INLINE struct point load_point(POINT_PARAMETERS, ulong row)
{
    struct point p;
    UNROLLED (c, COLUMNS) {
        const double x = load_a(a + row * rows.row_stride + c * rows.column_stride);
        const double side = SIDE(period, c);
        p.at[c] = IS_PERIODIC && side < INFINITY && (x < 0 || x >= side) ? wrapped(x, side) : x;
    }
    return p;
}
