/* Merging by the collective functions of OpenCL. ALL(op, x) is one of those. */
#include "kernels/reduce/summary.h"

#if IS_FLOAT
#define LARGEST ((value)INFINITY)
#define SMALLEST (-LARGEST)
/* Floats go through as integers in the same order, because NVIDIA's driver 580 starts a float max
 * from FLT_MIN and a min from FLT_MAX. `gcctl doctor` shows when that can go. */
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
#if PEAK
    all.peak = as_double(ALL(max, has ? as_long(s.peak) : 0));
#endif
    return all;
}
