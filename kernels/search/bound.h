/* How far a score can be from the truth. docs/search.md derives each term. */
#include "kernels/search/search.h"

#pragma options SCREEN

#define GAMMA(columns, places) ((2 * (columns) + 40 + (places)) * 0x1p-23f)
#define MOST_GAMMA 0.1f

/* score_limit for the direct screen, where each of `terms` may underflow. It takes vectors too. */
#define DIRECT_LIMIT(kth, gamma, terms) ((kth) * (1 + 3 * (gamma)) + (terms) * 0x1p-120f)

/* A tensor core adds a subnormal half's products as if it were 2^-14. So for the error of the sum,
 * a row may be longer than it is by this much. */
#define SUBNORMAL_LENGTH(columns) (SCREEN == SCREEN_TENSOR ? 0x1p-14f * sqrt((float)(columns)) : 0)

/* What makes every score of a query positive, when added to it. */
INLINE float query_bias(float2 query, global const uint *status, uint columns)
{
    const float s = SUBNORMAL_LENGTH(columns);
    return 1.01f * (query.x + query.y + s) *
           (as_float(status[STATUS_LENGTH]) + as_float(status[STATUS_RESIDUE]) + s);
}

/* Any row that is among the k nearest scores at most this, if k rows score at most `kth`.
 * `query` is the query's length and rounding error. The result may be infinite or NaN. */
INLINE float score_limit(float kth, float2 query, float bias, global const uint *status,
                         uint columns, uint places)
{
    const float d = columns, gamma = GAMMA(d, places);
    const int exponent = scale_exponent(status[STATUS_EXTENT]);
    if (gamma > MOST_GAMMA || abs(exponent) > 450) /* past that, squares leave float64's range */
        return INFINITY;
    if (SCREEN == SCREEN_DIRECT)
        return DIRECT_LIMIT(kth, gamma, d + places);

    const float q = query.x, b = as_float(status[STATUS_LENGTH]);
    /* What underflows as the errors are measured, or is flushed as the rows are centred. */
    const float unseen = 0x1p-40f + (FLUSHES ? ldexp(sqrt(d), exponent - 124) : 0);
    const float dq = query.y + q * 0x1p-22f + unseen;
    const float db = as_float(status[STATUS_RESIDUE]) + b * 0x1p-22f + unseen;
    const float s = SUBNORMAL_LENGTH(columns);
    const float reach = q + b + (METRIC == COSINE ? ldexp(1.0f, exponent) : 0);
    const float error =
        dq * b + (q + dq) * db +
        gamma * ((q + dq + s) * (b + db + s) + (METRIC == DOT ? 0 : b * b / 2) + bias) +
        (d + 8) * 0x1p-50f * reach * reach;
    return kth + 2 * error * (1.01f + 2 * gamma);
}
