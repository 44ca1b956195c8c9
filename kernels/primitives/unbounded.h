/* Numbers with the digits of REAL and an exponent that never runs out, for the rare cell whose
 * arithmetic would overflow or underflow. Subnormals enter and leave by their bits, so a device
 * that flushes them gets the same answers. */
#include "kernels/primitives/element.h"

#define REAL_BITS CAT(BITS_OF_, REAL)
#define BITS_OF_float uint
#define BITS_OF_double ulong
#define TO_BITS CAT(as_, REAL_BITS)
#define FROM_BITS CAT(as_, REAL)
#define FRACTION_BITS(bytes) ((bytes) == 4 ? 23 : 52)
#define BIAS(bytes) ((bytes) == 4 ? 127 : 1023)
#define REAL_FRACTION FRACTION_BITS(sizeof(REAL))
#define REAL_BIAS BIAS(sizeof(REAL))
#define FAR_EXPONENT (1 << 20) /* of infinity and NaN; that of 0 is its opposite */

struct unbounded {
    REAL significand; /* from 1 up to 2 in size, or 0, or not finite */
    int exponent;
};

/* For an exponent within the normal range. */
INLINE REAL power_of_two(int exponent)
{
    return FROM_BITS((REAL_BITS)(exponent + REAL_BIAS) << REAL_FRACTION);
}

/* x * 2^exponent, where x is not subnormal. */
INLINE struct unbounded unbounded_of(REAL x, int exponent)
{
    if (x == 0 || !(fabs(x) < INFINITY))
        return (struct unbounded){x, x == 0 ? -FAR_EXPONENT : FAR_EXPONENT};
    const int own = (int)(TO_BITS(x) << 1 >> (REAL_FRACTION + 1)) - REAL_BIAS;
    return (struct unbounded){FROM_BITS(TO_BITS(x) - ((REAL_BITS)own << REAL_FRACTION)),
                              exponent + own};
}

/* Defines `name`, which reads an element that `load` would read as a REAL. */
#define DEFINE_LOAD_UNBOUNDED(name, tag, load)                                                     \
    INLINE struct unbounded name(global const STORED(tag) * from)                                  \
    {                                                                                              \
        const int bytes = sizeof *from;                                                            \
        if (KIND(tag) != FLOATING || bytes < 4)                                                    \
            return unbounded_of(load(from), 0);                                                    \
        const long bits = bytes == 4 ? *(global const int *)from : *(global const long *)from;     \
        const long size = bits & (bytes == 4 ? INT_MAX : LONG_MAX);                                \
        if (size >> FRACTION_BITS(bytes))                                                          \
            return unbounded_of(load(from), 0);                                                    \
        return unbounded_of(bits < 0 ? -size : size, 1 - BIAS(bytes) - FRACTION_BITS(bytes));      \
    }

/* The nearest REAL. */
INLINE REAL unbounded_round(struct unbounded x)
{
    if (x.exponent > REAL_BIAS)
        return x.significand * INFINITY;
    if (x.exponent > -REAL_BIAS)
        return x.significand * power_of_two(x.exponent);
    const int shift = max(x.exponent + REAL_BIAS - 1 + REAL_FRACTION, -2);
    const REAL_BITS sign = TO_BITS(x.significand) & ~(~(REAL_BITS)0 >> 1);
    return FROM_BITS(sign | (REAL_BITS)rint(fabs(x.significand) * power_of_two(shift)));
}

INLINE struct unbounded unbounded_add(struct unbounded a, struct unbounded b)
{
    const int top = max(a.exponent, b.exponent), negligible = -2 * REAL_FRACTION;
    return unbounded_of(a.significand * power_of_two(max(a.exponent - top, negligible)) +
                            b.significand * power_of_two(max(b.exponent - top, negligible)),
                        top);
}

INLINE struct unbounded unbounded_subtract(struct unbounded a, struct unbounded b)
{
    return unbounded_add(a, (struct unbounded){-b.significand, b.exponent});
}

INLINE struct unbounded unbounded_multiply(struct unbounded a, struct unbounded b)
{
    return unbounded_of(a.significand * b.significand, a.exponent + b.exponent);
}

INLINE struct unbounded unbounded_divide(struct unbounded a, struct unbounded b)
{
    return unbounded_of(a.significand / b.significand, a.exponent - b.exponent);
}

INLINE struct unbounded unbounded_sqrt(struct unbounded x)
{
    const int odd = x.exponent & 1;
    return unbounded_of(sqrt(x.significand * (1 + odd)), (x.exponent - odd) / 2);
}

/* For numbers that are not negative. A NaN wins. */
INLINE struct unbounded unbounded_max(struct unbounded a, struct unbounded b)
{
    const bool takes_b = b.exponent != a.exponent
                             ? b.exponent > a.exponent
                             : b.significand > a.significand || b.significand != b.significand;
    return (struct unbounded){takes_b ? b.significand : a.significand, max(a.exponent, b.exponent)};
}
