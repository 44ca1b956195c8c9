/* The rival ways for a team to merge its summaries. A team is `down` rows of `across` work-items,
 * and each work-item of its first row ends with the summary of its column. Every work-item of the
 * group must make the call. */
#include "kernels/reduce/summary.h"
#include "kernels/warp.h"

#define MERGE_NONE 0        /* down is 1 */
#define MERGE_INTERLEAVED 1 /* any shape */
#define MERGE_TREE 2        /* any shape */
#define MERGE_WARP 3        /* across and down are powers of two, and across is at most 32 */
#define MERGE_SUB_GROUP 4   /* the team is the whole group, and across is 1 */
#define MERGE_WORK_GROUP 5  /* likewise */

#if MERGE == MERGE_WARP
union summary_words {
    struct summary summary;
    uint words[sizeof(struct summary) / 4];
};

INLINE struct summary summary_from_lane(struct summary s, uint lanes)
{
    union summary_words other = {s};
    UNROLLED (i, sizeof other / 4)
        other.words[i] = warp_xor_uint(other.words[i], lanes);
    return other.summary;
}

/* Word by word, since a choice between whole structs would put them in slow memory. */
INLINE struct summary summary_choose(bool first, struct summary a, struct summary b)
{
    union summary_words chosen = {a}, other = {b};
    UNROLLED (i, sizeof other / 4)
        chosen.words[i] = first ? chosen.words[i] : other.words[i];
    return chosen.summary;
}
#endif

#if MERGE == MERGE_SUB_GROUP
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#define ALL(op, x) sub_group_reduce_##op(x)
#elif MERGE == MERGE_WORK_GROUP
#define ALL(op, x) work_group_reduce_##op(x)
#endif

#ifdef ALL
#if IS_FLOAT
#define LARGEST ((value)INFINITY)
#define SMALLEST (-LARGEST)
/* Floats go through as integers in the same order, because NVIDIA's driver 580 starts a float max
 * from FLT_MIN and a min from FLT_MAX. The all-negative probe shows when that can go. */
#define TO_ORDER(x) in_order(CAT(as_, MASK(IN))(x))
#define FROM_ORDER(x) CAT(as_, VALUE(IN))(in_order(x))
INLINE MASK(IN) in_order(MASK(IN) bits)
{
    return bits < 0 ? bits ^ (MASK(IN))(~0UL >> (65 - 8 * sizeof bits)) : bits;
}
#else
#define TO_ORDER(x) (x)
#define FROM_ORDER(x) (x)
#define LARGEST ((value)(~0UL >> (64 - 8 * sizeof(value) + (KIND(IN) == SIGNED))))
#define SMALLEST (~LARGEST)
#endif

/* The collectives only add, or find extremes of, single numbers. So this is summary_merge for many
 * summaries at once, with every field that is empty or NaN standing aside. */
INLINE struct summary merge_collectively(struct summary s)
{
    const bool has = s.count > 0;
    struct summary all = {ALL(add, s.count)};
#if SUM && IS_FLOAT
    all.sum = ALL(add, has ? s.sum : 0.0);
#elif SUM
    const ulong low = ALL(add, has ? s.low & 0xffffffff : 0), mid = ALL(add, has ? s.low >> 32 : 0);
    all.low = low + (mid << 32);
    all.high = ALL(add, has ? s.high : 0) + (long)(mid >> 32) + (all.low < low);
#endif
#if RANGE
    const bool nan = has && s.min != s.min, any_nan = IS_FLOAT && ALL(max, (int)nan);
    all.min = FROM_ORDER(ALL(min, TO_ORDER(has && !nan ? s.min : LARGEST)));
    all.max = FROM_ORDER(ALL(max, TO_ORDER(has && !nan ? s.max : SMALLEST)));
#endif
#if WHERE
    all.min_at = ALL(min, (any_nan ? nan : has && s.min == all.min) ? s.min_at : ULONG_MAX);
    all.max_at = ALL(min, (any_nan ? nan : has && s.max == all.max) ? s.max_at : ULONG_MAX);
#endif
#if RANGE && IS_FLOAT
    if (any_nan)
        all.min = all.max = NAN;
#endif
#if MOMENTS
    all.shift = ALL(min, has ? s.shift : INFINITY);
    const double n = s.count, mean = (s.shift - all.shift) + s.offset;
    all.offset = ALL(add, has ? n * mean : 0.0) / all.count;
    all.m2 = ALL(add, has ? s.m2 + n * (mean - all.offset) * (mean - all.offset) : 0.0);
#endif
#if SQUARES
    all.squares = ALL(add, has ? s.squares : 0.0);
#endif
    return all;
}
#endif

/* `row` is the work-item's in its team; one that belongs to no team passes `down`. */
INLINE struct summary merge_team(struct summary s, uint row, uint across, uint down,
                                 local struct summary *shared)
{
    const uint id = get_local_id(0);
#if MERGE == MERGE_INTERLEAVED
    /* The stride doubles, so the work-items still busy drift apart and their warps diverge. */
    for (uint stride = 1; stride < down; stride *= 2) {
        shared[id] = s;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (row % (2 * stride) == 0 && row + stride < down)
            s = summary_merge(s, shared[id + stride * across]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
#elif MERGE == MERGE_TREE
    /* The stride halves, so the work-items still busy stay side by side. */
    for (uint rows = down; rows > 1; rows = (rows + 1) / 2) {
        const uint stride = (rows + 1) / 2;
        if (row >= stride && row < rows)
            shared[id] = s;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (row + stride < rows)
            s = summary_merge(s, shared[id + stride * across]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
#elif MERGE == MERGE_WARP
    const uint team = across * down;
    for (uint lanes = min(team, (uint)WARP) / 2; lanes >= across; lanes /= 2)
        s = summary_merge(s, summary_from_lane(s, lanes));
    if (team > WARP) {
        if (id % WARP < across)
            shared[id] = s;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint other = WARP; row == 0 && other < team; other += WARP)
            s = summary_merge(s, shared[id + other]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
#elif MERGE == MERGE_SUB_GROUP
    s = merge_collectively(s);
    if (get_sub_group_local_id() == 0)
        shared[get_sub_group_id()] = s;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (id == 0) {
        s = shared[0];
        for (uint other = 1; other < get_num_sub_groups(); other++)
            s = summary_merge(s, shared[other]);
    }
#elif MERGE == MERGE_WORK_GROUP
    s = merge_collectively(s);
#endif
    return s;
}
