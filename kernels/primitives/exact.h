/* The float64 distance between a row of A and a row of B, which is what every answer is judged by.
 * SUBGROUP neighbouring work-items share the columns, VECTOR at a time, and all get the same bits.
 * A subgroup of more than one is part of an NVIDIA warp. REAL is float64. */
#include "kernels/primitives/metric.h"
#include "kernels/primitives/warp.h"

#pragma options SUBGROUP VECTOR

#define SUBGROUP_LANE ((uint)get_local_id(0) % SUBGROUP)

#if SUBGROUP > 1
#define SUBGROUP_SHIFT ((uint)get_local_id(0) % 32 / SUBGROUP * SUBGROUP)
#define SUBGROUP_MASK (~0U >> (32 - SUBGROUP) << SUBGROUP_SHIFT)

/* The value that another lane holds. */
INLINE uint subgroup_get(uint value, uint lane)
{
    asm volatile("shfl.sync.idx.b32 %0, %0, %1, 31, %2;"
                 : "+r"(value)
                 : "r"(SUBGROUP_SHIFT + lane), "r"(SUBGROUP_MASK));
    return value;
}

/* A bit for each lane for which it is true. */
INLINE uint subgroup_vote(bool truth)
{
    return (warp_ballot(truth, SUBGROUP_MASK) & SUBGROUP_MASK) >> SUBGROUP_SHIFT;
}
#else
#define subgroup_get(value, lane) (value)
#define subgroup_vote(truth) ((uint)(truth))
#endif

INLINE float subgroup_get_float(float value, uint lane)
{
    return as_float(subgroup_get(as_uint(value), lane));
}

/* What a distance is made from. The squared lengths are only for a cosine. */
struct sums {
    float64 total, aa, bb;
};

#define SEVERAL 4

#if FP64
#include "kernels/primitives/exact_native.h"
#else
#include "kernels/primitives/exact_soft.h"
#endif

/* Rows are ranked by key, lowest first, and then by index. */
#define NOBODY LONG_MAX
#define KEY(distance) (METRIC == DOT ? f64_neg(distance) : (distance))

INLINE float64 key_of(float64 distance)
{
    return f64_equal(distance, distance) ? KEY(distance)
                                         : F64(INFINITY); /* overflow can give NaN */
}

struct ranked {
    float64 key;
    long row;
};

#define NOT_RANKED ((struct ranked){F64(INFINITY), NOBODY})

INLINE bool ranks_before(struct ranked a, struct ranked b)
{
    return f64_less(a.key, b.key) || (f64_equal(a.key, b.key) && a.row < b.row);
}

INLINE void keep_best(struct ranked *best, float64 distance, long row)
{
    const struct ranked entry = {key_of(distance), row};
    if (ranks_before(entry, *best))
        *best = entry;
}

#define ROWS_AHEAD 2

/* For a CPU, which asks for a row of B that many before its turn. */
INLINE void prefetch_row(global const STORED(B) * b, struct pair_of_sets p, ulong row)
{
    for (uint byte = 0; VECTOR > 1 && byte < min(p.columns * sizeof *b, 4096UL); byte += 64)
        PREFETCH((global const char *)(b + row * p.b.row_stride) + byte);
}
