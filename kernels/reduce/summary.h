/* The one description of each accumulator, which every variant shares.
 *
 * A tally takes values, WIDTH side by side, and is cheap for each one. It may take at most 1024 in
 * a lane, which bounds its rounding. A summary is what one lane comes to; any two can be merged.
 *
 * IN is the input's tag. SUM, RANGE (min and max), WHERE (their indices), MOMENTS, SQUARES,
 * SKIP_NAN and SKIP_PADDING are 0 or 1. */
#include "kernels/element.h"

#define IS_FLOAT (KIND(IN) == FLOATING)
#define SKIPS (SKIP_NAN || SKIP_PADDING)
typedef VALUE(IN) value;
typedef WIDE(VALUE(IN), WIDTH) values;
typedef WIDE(MASK(IN), WIDTH) masks;
typedef WIDE(double, WIDTH) doubles;
typedef WIDE(long, WIDTH) longs;
#define TO_DOUBLES CONVERT(double, WIDTH)

struct tally {
    doubles sum;
    longs low, high; /* integers: sums of the low and the high 32 bits, for 64-bit ones */
    values min, max;
    masks min_at, max_at, skipped;
    values shift; /* the first value: moments about it keep their digits when the mean is large */
    doubles s1, s2, squares;
};

/* A field that the job does not need takes no room. The host's summary_bytes must bound this. */
struct summary {
    ulong count;
#if SUM && IS_FLOAT
    double sum;
#elif SUM
    ulong low; /* a 128-bit integer */
    long high;
#endif
#if RANGE
    value min, max;
#endif
#if WHERE
    ulong min_at, max_at;
#endif
#if MOMENTS
    double shift, offset; /* the mean is their sum, left unrounded */
    double m2;            /* the sum of squared deviations from it */
#endif
#if SQUARES
    double squares;
#endif
};

/* `first` must still be added. */
INLINE struct tally tally_start(values first, int at)
{
    return (struct tally){.min = first, .max = first, .min_at = at, .max_at = at, .shift = first};
}

/* A NaN beats any number, or under SKIP_NAN loses to it. Of equals, the earlier stays. */
#define BEATS(x, best, not_better)                                                                 \
    (SKIP_NAN ? !((x)not_better(best)) & ((x) == (x)) : !((x)not_better(best)) & ((best) == (best)))

#if PTX >= 80 && IS_FLOAT && !WHERE && !SKIP_NAN && WIDTH == 1
/* One instruction in place of three, for float32; float64 has no such form. */
#define DEFINE_EXTREME(name, instruction, not_better)                                              \
    INLINE value name(value best, value x)                                                         \
    {                                                                                              \
        float found;                                                                               \
        asm(instruction ".NaN.f32 %0, %1, %2;" : "=f"(found) : "f"((float)best), "f"((float)x));   \
        return sizeof(value) == 4 ? found : BEATS(x, best, not_better) ? x : best;                 \
    }
DEFINE_EXTREME(lower_of, "min", >=)
DEFINE_EXTREME(higher_of, "max", <=)
#else
#define lower_of(best, x) (BEATS(x, best, >=) ? (x) : (best))
#define higher_of(best, x) (BEATS(x, best, <=) ? (x) : (best))
#endif

/* `at` says where x is, in any units that rise with its index. Lanes of `padding` are left out. */
INLINE void tally_add(struct tally *t, values x, int at, masks padding)
{
    x = padding ? t->min : x;
    const masks lower = BEATS(x, t->min, >=), higher = BEATS(x, t->max, <=);
    t->min = lower_of(t->min, x);
    t->max = higher_of(t->max, x);
    t->min_at = lower ? (masks)at : t->min_at;
    t->max_at = higher ? (masks)at : t->max_at;

    values shift = t->shift;
#if SKIPS
    const masks skip = SKIP_NAN ? padding | (x != x) : padding;
    t->skipped += skip & 1;
    t->shift = shift != shift ? x : shift;
    shift = skip ? (values)0 : t->shift;
    x = skip ? (values)0 : x;
#endif
    const doubles wide = TO_DOUBLES(x), deviation = wide - TO_DOUBLES(shift);
#if IS_FLOAT
    t->sum += wide;
#else
    if (sizeof(value) == 8) {
        t->low += CONVERT(long, WIDTH)(x & (value)0xffffffff);
        t->high += CONVERT(long, WIDTH)(x >> 16 >> 16);
    } else {
        t->low += CONVERT(long, WIDTH)(x);
    }
#endif
    t->s1 += deviation;
    t->s2 = fma(deviation, deviation, t->s2);
    t->squares = fma(wide, wide, t->squares);
}

/* Field by field, so that the compiler drops the work for those that the job does not need. */
INLINE void tally_keep(struct tally *to, const struct tally *from)
{
    if (SUM && IS_FLOAT)
        to->sum = from->sum;
    if (SUM && !IS_FLOAT)
        to->low = from->low, to->high = from->high;
    if (RANGE)
        to->min = from->min, to->max = from->max;
    if (WHERE)
        to->min_at = from->min_at, to->max_at = from->max_at;
    if (MOMENTS)
        to->shift = from->shift, to->s1 = from->s1, to->s2 = from->s2;
    if (SQUARES)
        to->squares = from->squares;
    if (SKIPS)
        to->skipped = from->skipped;
}

/* The lane took `added` values, and one added at `at` has the index first + at * stride. */
INLINE struct summary summary_of(const struct tally *t, int lane, int added, ulong first,
                                 ulong stride)
{
    const int count = added - (SKIPS ? LANE(MASK(IN), t->skipped, lane) : 0);
    struct summary s = {count};
#if SUM && IS_FLOAT
    s.sum = LANE(double, t->sum, lane);
#elif SUM
    const long low = LANE(long, t->low, lane), high = LANE(long, t->high, lane);
    s.low = (ulong)low + ((ulong)high << 32);
    s.high = (low >> 63) + (high >> 32) + (s.low < (ulong)low);
#endif
#if RANGE
    s.min = LANE(value, t->min, lane);
    s.max = LANE(value, t->max, lane);
#endif
#if WHERE
    s.min_at = first + LANE(MASK(IN), t->min_at, lane) * stride;
    s.max_at = first + LANE(MASK(IN), t->max_at, lane) * stride;
#endif
#if MOMENTS
    const double s1 = LANE(double, t->s1, lane), s2 = LANE(double, t->s2, lane);
    s.shift = LANE(value, t->shift, lane);
    s.offset = s1 / count;
    s.m2 = isinf(s2) && isfinite(s1) ? s2 : s2 - s1 * s.offset;
#endif
#if SQUARES
    s.squares = LANE(double, t->squares, lane);
#endif
    return s;
}

INLINE struct summary summary_merge(struct summary a, struct summary b)
{
    if (a.count == 0)
        return b;
    if (b.count == 0)
        return a;
#if SUM && IS_FLOAT
    a.sum += b.sum;
#elif SUM
    a.low += b.low;
    a.high += b.high + (a.low < b.low);
#endif
#if WHERE
    if (BEATS(b.min, a.min, >=) || (!BEATS(a.min, b.min, >=) && b.min_at < a.min_at))
        a.min_at = b.min_at;
    if (BEATS(b.max, a.max, <=) || (!BEATS(a.max, b.max, <=) && b.max_at < a.max_at))
        a.max_at = b.max_at;
#endif
#if RANGE
    a.min = lower_of(a.min, b.min);
    a.max = higher_of(a.max, b.max);
#endif
#if MOMENTS /* Chan, Golub and LeVeque's update */
    const double gap = (b.shift - a.shift) + (b.offset - a.offset);
    const double pull = gap * ((double)b.count / (double)(a.count + b.count));
    a.offset += pull;
    a.m2 += b.m2 + gap * pull * (double)a.count;
#endif
#if SQUARES
    a.squares += b.squares;
#endif
    a.count += b.count;
    return a;
}
