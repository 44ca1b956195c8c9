/* The one description of each field of a summary, which every variant shares.
 *
 * An accumulator takes values, WIDTH side by side, and is cheap for each one. It may take at most
 * 1024 in a lane, which bounds its rounding. A summary is what one lane comes to; any two can be
 * merged.
 *
 * IN is the input's tag. SUM, RANGE (min and max), WHERE (their indices), MOMENTS, SQUARES, PEAK
 * (the largest size), MAY_RESCALE, SKIP_NAN and SKIP_PADDING are 0 or 1. RESCALE is one of the
 * three below. */
#include "kernels/primitives/element.h"
#include "kernels/reduce/args.h"

#pragma options IN MOMENTS PEAK RANGE RESCALE SKIP_NAN SKIP_PADDING SQUARES SUM WHERE

/* Only float64 values can take sums and squares out of float64's range. A slice whose peak is past
 * one of these limits is reduced again, with its values multiplied by a power of 2. The first time,
 * its peak is only 0 or 1, for whether it has anything but zeros, which is cheaper to find. */
#define POWER_OF_2(exponent) f64_of_bits((ulong)(1023 + (exponent)) << 52)
#define LARGE_PEAK POWER_OF_2(480)
#define SMALL_PEAK POWER_OF_2(-400)
#define SCALE_EXPONENT (RESCALE == RESCALE_LARGE ? -600 : 600)
#define SCALED(x) (RESCALE ? f64_mul(x, POWER_OF_2(SCALE_EXPONENT)) : (x))
#define UNSCALED(x) (RESCALE ? f64_mul(x, POWER_OF_2(-SCALE_EXPONENT)) : (x))

/* The tag of float64 on a device that has none, where it can only be added up. */
#define TYPE_f64_bits(pick) pick(long, long, long, FLOATING, PLAIN)

/* The tag of float32 on a device that flushes subnormals. They go to and from float64 as integers.
 */
#define TYPE_f32_bits(pick) pick(int, double, long, FLOATING, BITS)
#define DECODE_BITS(bits, lanes)                                                                   \
    (CONVERT(long, lanes)((bits) & 0x7f800000) != 0                                                \
         ? CONVERT(double, lanes)(WIDE(as_float, lanes)(bits))                                     \
         : copysign(CONVERT(double, lanes)((bits) & INT_MAX) * 0x1p-149,                           \
                    CONVERT(double, lanes)(bits)))
#define ENCODE_BITS(x, to)                                                                         \
    (*(to) = as_int((float)(x)) | (fabs(x) < FLT_MIN ? (int)(fabs(x) * 0x1p149) : 0))

#define IS_FLOAT (KIND(IN) == FLOATING)
#define SKIPS (SKIP_NAN || SKIP_PADDING)
typedef VALUE(IN) value;
typedef WIDE(VALUE(IN), WIDTH) values;
typedef WIDE(MASK(IN), WIDTH) masks;
typedef WIDE(long, WIDTH) longs;
#if FP64
typedef WIDE(double, WIDTH) doubles;
#define TO_DOUBLES CONVERT(double, WIDTH)
#define BITS_TO_DOUBLES WIDE(as_double, WIDTH)
#else
typedef float64 doubles;
#define TO_DOUBLES(x) (IS_FLOAT && sizeof(value) == 8 ? f64_of_bits(x) : F64(x))
#define BITS_TO_DOUBLES f64_of_bits
#endif

struct accumulator {
    doubles sum;
    longs low, high; /* integers: sums of the low and the high 32 bits, for 64-bit ones */
    values min, max;
    masks min_at, max_at, skipped;
    values shift; /* the first value: moments about it keep their digits when the mean is large */
    doubles s1, s2, squares, peak;
};

/* A field that the job does not need takes no room. The host's summary_bytes must bound this. */
struct summary {
    ulong count;
#if SUM && IS_FLOAT
    float64 sum;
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
    float64 shift, offset; /* the mean is their sum, left unrounded */
    float64 m2;            /* the sum of squared deviations from it */
#endif
#if SQUARES
    float64 squares;
#endif
#if PEAK
    float64 peak;
#endif
};

/* `first` must still be added. */
INLINE struct accumulator accumulator_start(values first, int at)
{
    return (struct accumulator){
        .min = first, .max = first, .min_at = at, .max_at = at, .shift = first};
}

#if FLUSHES && !FP64 && IS_FLOAT
/* By their bits, so that subnormals count. */
#define ORDER_OF(x) (as_int((float)(x)) < 0 ? INT_MIN - as_int((float)(x)) : as_int((float)(x)))
#define COMPARES(x, sign, y) (ORDER_OF(x) sign ORDER_OF(y) && (x) == (x) && (y) == (y))
#else
#define COMPARES(x, sign, y) ((x)sign(y))
#endif

/* A NaN beats any number, or under SKIP_NAN loses to it. Of equals, the earlier stays. */
#define BEATS(x, best, not_better)                                                                 \
    (!COMPARES(x, not_better, best) & (SKIP_NAN ? (x) == (x) : (best) == (best)))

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

#if !IS_FLOAT
/* 32 bits of a 64-bit integer, plus a constant. Setting them in the bits of 2^52 is faster than a
 * conversion. */
INLINE doubles half_of(values x, int from_bit)
{
    const longs rising = CONVERT(long, WIDTH)(x) ^ (KIND(IN) == SIGNED ? LONG_MIN : 0);
    return BITS_TO_DOUBLES((rising >> from_bit & 0xffffffffL) | (1023L + 52) << 52);
}
#endif

/* `at` says where x is, in any units that rise with its index. Lanes of `padding` are left out. */
INLINE void accumulator_add(struct accumulator *t, values x, int at, masks padding)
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
    const doubles wide = SCALED(TO_DOUBLES(x));
    doubles deviation = f64_sub(wide, SCALED(TO_DOUBLES(shift)));
#if PEAK && RESCALE
    const doubles size = f64_abs(TO_DOUBLES(x));
    t->peak = f64_less(t->peak, size) ? size : t->peak;
#elif PEAK
    t->peak = WIDE(as_double, WIDTH)(WIDE(as_long, WIDTH)(t->peak) | WIDE(as_long, WIDTH)(x));
#endif
#if IS_FLOAT
    t->sum = f64_add(t->sum, wide);
#else
    if (sizeof(value) == 8) { /* float64 would round the values, so they are subtracted first */
        deviation = f64_fma(f64_sub(half_of(x, 32), half_of(shift, 32)), F64(0x1p32f),
                            f64_sub(half_of(x, 0), half_of(shift, 0)));
        t->low += CONVERT(long, WIDTH)(x & (value)0xffffffff);
        t->high += CONVERT(long, WIDTH)(x >> 16 >> 16);
    } else {
        t->low += CONVERT(long, WIDTH)(x);
    }
#endif
    t->s1 = f64_add(t->s1, deviation);
    t->s2 = f64_fma(deviation, deviation, t->s2);
    t->squares = f64_fma(wide, wide, t->squares);
}

/* Field by field, so that the compiler drops the work for those that the job does not need. */
INLINE void accumulator_keep(struct accumulator *to, const struct accumulator *from)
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
    if (PEAK)
        to->peak = from->peak;
    if (SKIPS)
        to->skipped = from->skipped;
}

/* The lane took `added` values, and one added at `at` has the index first + at * stride. */
INLINE struct summary summary_of(const struct accumulator *t, int lane, int added, ulong first,
                                 ulong stride)
{
    const int count = added - (SKIPS ? LANE(MASK(IN), t->skipped, lane) : 0);
    struct summary s = {count};
#if SUM && IS_FLOAT
    s.sum = LANE(float64, t->sum, lane);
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
    const float64 s1 = LANE(float64, t->s1, lane), s2 = LANE(float64, t->s2, lane);
    const value shift = LANE(value, t->shift, lane);
    s.shift = SCALED(F64(shift));
    s.offset = f64_div(s1, F64(count));
    s.m2 = f64_sub(s2, f64_mul(s1, s.offset));
#if !IS_FLOAT
    if (sizeof(value) == 8) { /* the bits that float64 may not hold go to the offset */
        s.shift = F64(shift & ~(value)0x7ff);
        s.offset = f64_add(s.offset, F64(shift & 0x7ff));
    }
#endif
#endif
#if PEAK
    const float64 peak = LANE(float64, t->peak, lane);
    s.peak = RESCALE ? peak : F64(!f64_equal(peak, F64(0)));
#endif
#if SQUARES
    s.squares = LANE(float64, t->squares, lane);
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
    a.sum = f64_add(a.sum, b.sum);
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
    const float64 gap = f64_add(f64_sub(b.shift, a.shift), f64_sub(b.offset, a.offset));
    const float64 pull = f64_mul(gap, f64_div(F64(b.count), F64(a.count + b.count)));
    a.offset = f64_add(a.offset, pull);
    a.m2 = f64_add(a.m2, f64_add(b.m2, f64_mul(f64_mul(gap, pull), F64(a.count))));
#endif
#if SQUARES
    a.squares = f64_add(a.squares, b.squares);
#endif
#if PEAK
    a.peak = f64_less(a.peak, b.peak) ? b.peak : a.peak;
#endif
    a.count += b.count;
    return a;
}
