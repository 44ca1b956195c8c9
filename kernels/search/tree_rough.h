/* Totals that are only good enough for a screen. IN_FLOAT32, points and queries are floats in open
 * space, and so is the arithmetic; otherwise they are the totals of tree.h. Either way a box and a
 * point take the same monotonic steps. */
#include "kernels/search/tree.h"

#pragma options IN_FLOAT32

typedef WIDE(float, WIDTH) floats;

/* Each of these is one instruction on its kind of device. No total is NaN. */
#define LEAST(x, y) (GPU ? fmin(x, y) : LESSER(x, y))
#define MOST(x, y) (GPU ? fmax(x, y) : GREATER(x, y))

/* If one total in float32 is above this of another, then it is the greater in float64 too. */
INLINE float clear_of(float total)
{
    return total * (1 + (2 * COLUMNS + 8) * 0x1p-23f) + 0x1p-120f;
}

#if IN_FLOAT32
#define ROUGH float

struct rough_point {
    float at[COLUMNS];
};

INLINE floats add_column(floats total, floats apart)
{
    return METRIC == CHEBYSHEV   ? MOST(total, fabs(apart))
           : METRIC == MANHATTAN ? total + fabs(apart)
                                 : fma(apart, apart, total);
}

INLINE floats rough_leaf_totals(global const float *leaf, struct period period,
                                struct rough_point q)
{
    floats totals = 0;
    UNROLLED (c, COLUMNS)
        totals = add_column(totals, FETCH_ALIGNED(float, WIDTH, leaf + c * WIDTH) - q.at[c]);
    return totals;
}

INLINE floats rough_box_totals(global const float *boxes, struct period period,
                               struct rough_point q, bool is_greatest)
{
    floats totals = 0;
    UNROLLED (c, COLUMNS) {
        const floats below = FETCH_ALIGNED(float, WIDTH, boxes + c * WIDTH) - q.at[c];
        const floats above = q.at[c] - FETCH_ALIGNED(float, WIDTH, boxes + (COLUMNS + c) * WIDTH);
        const floats outside = MOST(below, above);
        totals = add_column(totals, is_greatest ? LEAST(below, above) : MOST((floats)0, outside));
    }
    return totals;
}

INLINE struct rough_point rough_point_of(struct point p)
{
    struct rough_point q;
    UNROLLED (c, COLUMNS)
        q.at[c] = f64_to_float(p.at[c]);
    return q;
}
#else
#define ROUGH SIZE
#define rough_point point
#define rough_point_of(p) (p)
#define rough_leaf_totals leaf_totals
#define rough_box_totals box_totals
#endif

typedef WIDE(ROUGH, WIDTH) rough_lanes;
