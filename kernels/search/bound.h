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

/* What underflows as the errors are measured, or is flushed as the rows are centred; or
 * with no float64, is lost as they are made unit vectors. */
INLINE float unseen_length(global const uint *status, uint columns)
{
    const int exponent = scale_exponent(status[STATUS_EXTENT]);
    return 0x1p-40f + (FLUSHES ? ldexp(sqrt((float)columns), exponent - 124) : 0) +
           (METRIC == COSINE && !FP64 ? ldexp(1.0f, exponent - 23) : 0);
}

INLINE bool has_no_bound(global const uint *status, float gamma)
{
    /* Past that exponent, squares leave float64's range. */
    return gamma > MOST_GAMMA || abs(scale_exponent(status[STATUS_EXTENT])) > 450;
}

/* The most by which a product's score is wrong. `query` is the query's length and rounding error.
 */
INLINE float score_error(float2 query, float bias, global const uint *status, uint columns,
                         float gamma)
{
    const float d = columns, q = query.x, b = as_float(status[STATUS_LENGTH]);
    const float unseen = unseen_length(status, columns);
    const float dq = query.y + q * 0x1p-22f + unseen;
    const float db = as_float(status[STATUS_RESIDUE]) + b * 0x1p-22f + unseen;
    const float s = SUBNORMAL_LENGTH(columns);
    const float reach =
        q + b + (METRIC == COSINE ? ldexp(1.0f, scale_exponent(status[STATUS_EXTENT])) : 0);
    const float error =
        dq * b + (q + dq) * db +
        gamma * ((q + dq + s) * (b + db + s) + (METRIC == DOT ? 0 : b * b / 2) + bias) +
        (d + 8) * 0x1p-50f * reach * reach;
    return error * (1.01f + 2 * gamma);
}

/* Any row that is among the k nearest scores at most this, if k rows score at most `kth`. The
 * result may be infinite or NaN. */
INLINE float score_limit(float kth, float2 query, float bias, global const uint *status,
                         uint columns, uint places)
{
    const float d = columns, gamma = GAMMA(d, places);
    if (has_no_bound(status, gamma))
        return INFINITY;
    return SCREEN == SCREEN_DIRECT ? DIRECT_LIMIT(kth, gamma, d + places)
                                   : kth + 2 * score_error(query, bias, status, columns, gamma);
}

/* The score of a row on an edge, and the most that one within it can score. `edge` is what that row
 * adds up to: directly, or as half its squared distance, or as minus the product. */
INLINE float2 edge_limit(float64 edge, float2 query, global const uint *status, uint columns,
                         uint places)
{
    const float gamma = GAMMA((float)columns, places);
    float score = f64_to_float(edge), limit = DIRECT_LIMIT(score, gamma, (float)columns + places);
    if (SCREEN != SCREEN_DIRECT) {
        const float scaled =
            f64_to_float(f64_ldexp(edge, 2 * scale_exponent(status[STATUS_EXTENT])));
        const float square = METRIC == DOT ? 0 : query.x * query.x,
                    unseen = unseen_length(status, columns);
        score = scaled - square / 2;
        limit = score + score_error(query, 0, status, columns, gamma) +
                gamma * (fabs(scaled) + square) + (query.x + unseen) * unseen;
    }
    return (float2)(score, has_no_bound(status, gamma) ? INFINITY : limit);
}

/* Counting `bits` up runs through the floats in order. */
#define AS_SCORE(bits) as_float((bits) >> 31 ? (bits) & 0x7fffffff : ~(bits))
