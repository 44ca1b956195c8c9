/* The float64 distance between a row of A and a row of B, which is what every answer is judged by.
 * TEAM neighbouring work-items share the columns, VECTOR at a time, and all get the same bits. A
 * team of more than one is part of an NVIDIA warp. REAL is double. */
#include "kernels/distance/metric.h"

typedef WIDE(double, VECTOR) vector;
#if GPU
#define FETCH FETCH_ALIGNED
#else
#define FETCH FETCH_UNALIGNED
#endif
DEFINE_LOAD(load_a_vector, A, double, VECTOR, FETCH)
DEFINE_LOAD(load_b_vector, B, double, VECTOR, FETCH)

#define MEMBER ((uint)get_local_id(0) % TEAM)

#if TEAM > 1
#define TEAM_SHIFT ((uint)get_local_id(0) % 32 / TEAM * TEAM)
#define TEAM_MASK (~0U >> (32 - TEAM) << TEAM_SHIFT)

/* The value that another member holds. */
INLINE uint team_get(uint value, uint member)
{
    asm volatile("shfl.sync.idx.b32 %0, %0, %1, 31, %2;"
                 : "+r"(value)
                 : "r"(TEAM_SHIFT + member), "r"(TEAM_MASK));
    return value;
}

/* A bit for each member for which it is true. */
INLINE uint team_vote(bool truth)
{
    uint bits;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.ballot.b32 %0, p, %2; }"
                 : "=r"(bits)
                 : "r"((uint)truth), "r"(TEAM_MASK));
    return (bits & TEAM_MASK) >> TEAM_SHIFT;
}
#else
#define team_get(value, member) (value)
#define team_vote(truth) ((uint)(truth))
#endif

INLINE float team_get_float(float value, uint member)
{
    return as_float(team_get(as_uint(value), member));
}

INLINE double team_get_double(double value, uint member)
{
    const uint2 words = as_uint2(value);
    return as_double((uint2)(team_get(words.x, member), team_get(words.y, member)));
}

INLINE double team_join(vector totals, double total)
{
    UNROLLED (lane, VECTOR)
        total = JOIN(total, LANE(double, totals, lane));
#pragma unroll
    for (uint apart = 1; apart < TEAM; apart *= 2) {
        const double other = team_get_double(total, MEMBER ^ apart);
        total = JOIN(total, other);
    }
    return total;
}

/* Defines `name`, which sets out[n] to the distance from row i of A to row j[n] of B. Several at
 * once overlap their loads. With VECTOR above 1 both sets are row-major. */
#define DEFINE_EXACT(name, count)                                                                  \
    INLINE void name(global const STORED(A) * a, global const STORED(B) * b,                       \
                     struct pair_of_sets p, ulong i, const ulong *j, double *out)                  \
    {                                                                                              \
        const uint whole = (uint)p.columns / VECTOR * VECTOR;                                      \
        const ulong a_step = VECTOR > 1 ? 1 : p.a.column_stride;                                   \
        const ulong b_step = VECTOR > 1 ? 1 : p.b.column_stride;                                   \
        a += i * p.a.row_stride;                                                                   \
        vector totals[count] = {0}, aa = 0, bb[count] = {0};                                       \
        double total[count] = {0}, a2 = 0, b2[count] = {0};                                        \
        _Pragma("unroll 4") for (uint k = MEMBER * VECTOR; k < whole; k += TEAM * VECTOR)          \
        {                                                                                          \
            const vector x = load_a_vector(a + k * a_step);                                        \
            aa = fma(x, x, aa);                                                                    \
            UNROLLED (n, count) {                                                                  \
                const vector y = load_b_vector(b + j[n] * p.b.row_stride + k * b_step);            \
                totals[n] = TAKE(totals[n], x, y);                                                 \
                bb[n] = fma(y, y, bb[n]);                                                          \
            }                                                                                      \
        }                                                                                          \
        for (uint k = whole; !GPU && k < p.columns; k++) {                                         \
            const double x = load_a(a + k);                                                        \
            a2 = fma(x, x, a2);                                                                    \
            UNROLLED (n, count) {                                                                  \
                const double y = load_b(b + j[n] * p.b.row_stride + k);                            \
                total[n] = TAKE(total[n], x, y);                                                   \
                b2[n] = fma(y, y, b2[n]);                                                          \
            }                                                                                      \
        }                                                                                          \
        UNROLLED (n, count) {                                                                      \
            out[n] = team_join(totals[n], total[n]);                                               \
            if (METRIC == COSINE)                                                                  \
                out[n] /= sqrt(team_join(aa, a2)) * sqrt(team_join(bb[n], b2[n]));                 \
            out[n] = finish(out[n]);                                                               \
        }                                                                                          \
    }

#define SEVERAL 4
DEFINE_EXACT(exact_one, 1)
DEFINE_EXACT(exact_several, SEVERAL)

/* Rows are ranked by key, lowest first, and then by index. */
#define NOBODY LONG_MAX
#define KEY(distance) (METRIC == DOT ? -(distance) : (distance))

INLINE double key_of(double distance)
{
    return distance == distance ? KEY(distance) : INFINITY; /* overflow can give NaN */
}

INLINE bool is_before(double key, long row, double other_key, long other_row)
{
    return key < other_key || (key == other_key && row < other_row);
}
