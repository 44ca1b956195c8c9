/* How far a score can be from the truth. docs/search.md derives each term. */
#include "kernels/search/search.h"

#define GAMMA(columns, places) ((2 * (columns) + 40 + (places)) * 0x1p-23f)
#define MOST_GAMMA 0.1f

/* score_limit for the direct screen, where each of `terms` may underflow. It takes vectors too. */
#define DIRECT_LIMIT(kth, gamma, terms) ((kth) * (1 + 3 * (gamma)) + (terms) * 0x1p-120f)

/* What makes every score of a query positive, when added to it. */
INLINE float score_lift(float2 query, global const uint *facts)
{
    return 1.01f * (query.x + query.y) *
           (as_float(facts[FACT_LENGTH]) + as_float(facts[FACT_RESIDUE]));
}

/* Any row that is among the k nearest scores at most this, if k rows score at most `kth`.
 * `query` is the query's length and rounding error. The result may be infinite or NaN. */
INLINE float score_limit(float kth, float2 query, float lift, global const uint *facts,
                         uint columns, uint places)
{
    const float d = columns, gamma = GAMMA(d, places);
    const int exponent = scale_exponent(facts[FACT_EXTENT]);
    if (gamma > MOST_GAMMA || abs(exponent) > 450) /* past that, squares leave float64's range */
        return INFINITY;
    if (SCREEN == SCREEN_DIRECT)
        return DIRECT_LIMIT(kth, gamma, d + places);

    const float q = query.x, b = as_float(facts[FACT_LENGTH]);
    const float dq = query.y + q * 0x1p-22f + 0x1p-40f;
    const float db = as_float(facts[FACT_RESIDUE]) + b * 0x1p-22f + 0x1p-40f;
    const float reach = q + b + (METRIC == COSINE ? ldexp(1.0f, exponent) : 0);
    const float error = dq * b + (q + dq) * db +
                        gamma * ((q + dq) * (b + db) + (METRIC == DOT ? 0 : b * b / 2) + lift) +
                        (d + 8) * 0x1p-50f * reach * reach;
    return kth + 2 * error * (1.01f + 2 * gamma);
}
