/* What generated code calls: NumPy's meaning of each operation where C's differs, and derivatives.
 * Nothing here can fault, whatever its operands are. */
#include "kernels/expression/args.h"
#include "kernels/primitives/addressing.h"

#pragma OPENCL FP_CONTRACT OFF

#if NARROW
typedef int place_t;
#else
typedef long place_t;
#endif

/* A float16 is held as a float. */
INLINE float half_from_bits(ushort bits)
{
    return vload_half(0, (const half *)&bits);
}

#define DEFINE_TO_HALF(type)                                                                       \
    INLINE ushort half_bits_of_##type(type x)                                                      \
    {                                                                                              \
        ushort bits;                                                                               \
        vstore_half(x, 0, (half *)&bits);                                                          \
        return bits;                                                                               \
    }
DEFINE_TO_HALF(float)
DEFINE_TO_HALF(double)
#define half_from_float(x) half_from_bits(half_bits_of_float(x))
#define half_from_double(x) half_from_bits(half_bits_of_double(x))

/* Each ends up as its type's low bits. */
INLINE long whole_from(double x)
{
    return x >= -0x1p63 && x < 0x1p63  ? (long)x
           : x >= 0x1p63 && x < 0x1p64 ? as_long((ulong)x)
                                       : LONG_MIN;
}

INLINE long floor_divide_long(long x, long y)
{
    const long divisor = y == 0 || y == -1 ? 1 : y, quotient = x / divisor;
    return y == 0    ? 0
           : y == -1 ? -as_ulong(x)
                     : quotient - (quotient * y != x && (x < 0) != (y < 0));
}

INLINE long remainder_long(long x, long y)
{
    return y == 0 ? 0 : as_ulong(x) - as_ulong(floor_divide_long(x, y)) * y;
}

#define floor_divide_ulong(x, y) ((y) ? (x) / max((ulong)(y), 1UL) : 0)
#define remainder_ulong(x, y) ((x) % max((ulong)(y), 1UL))

INLINE ulong power_ulong(ulong x, ulong y)
{
    ulong product = 1;
    for (; y; y >>= 1, x *= x)
        product *= y & 1 ? x : 1;
    return product;
}

INLINE long power_long(long x, long y)
{
    return y < 0 && x != 1 && x != -1 ? 0 : power_ulong(x, y);
}

#define DEFINE_FLOORED(type)                                                                       \
    INLINE type remainder_##type(type x, type y)                                                   \
    {                                                                                              \
        const type rest = fmod(x, y);                                                              \
        return rest == 0 ? copysign((type)0, y) : (rest < 0) != (y < 0) ? rest + y : rest;         \
    }                                                                                              \
    INLINE type floor_divide_##type(type x, type y)                                                \
    {                                                                                              \
        const type rest = fmod(x, y),                                                              \
                   near = (x - rest) / y - (rest != 0 && (rest < 0) != (y < 0));                   \
        const type whole = floor(near) + (near - floor(near) > 0.5f);                              \
        return y == 0 ? x / y : near == 0 ? copysign((type)0, x / y) : whole;                      \
    }
DEFINE_FLOORED(float)
DEFINE_FLOORED(double)
#define power_float pow
#define power_double pow

#define MINIMUM(x, y) (((x) < (y)) | ((x) != (x)) ? (x) : (y))
#define MAXIMUM(x, y) (((x) > (y)) | ((x) != (x)) ? (x) : (y))

/* An integer in a double's order, with NaN as `for_nan`; and back. Extremes of integers vectorise.
 */
INLINE long key_of(double x, long for_nan)
{
    return x != x ? for_nan : as_long(x) ^ (as_long(x) >> 63 & LONG_MAX);
}

INLINE double from_key(long key)
{
    return as_double(key ^ (key >> 63 & LONG_MAX));
}

/* Where a derivative reads for a place that may be off its axis. Under ZERO the value is not used,
 * nor under ONE_SIDED the central derivative that it goes into. */
INLINE place_t place_for(bool is_clear, int boundary, place_t i, place_t size)
{
    if (is_clear)
        return i;
    if (boundary != PERIODIC && boundary != MIRROR)
        return (index_t)i < size ? i : 0;
    /* With no branch, so that it leaves a row's loop. The shortest period is 2. */
    const place_t period = boundary == MIRROR ? 2 * size - 2 : size;
    UNROLLED (round, MAX_RADIUS / 2)
        i += (i < 0 ? period : 0) - (i >= period ? period : 0);
    return i < size ? i : period - i;
}

/* NumPy's bin, among the edges of its linspace in that type; or -1. */
#define DEFINE_BIN(name, type, rounded)                                                            \
    INLINE int name(type x, double low, double high, int bins)                                     \
    {                                                                                              \
        const double from = low == high ? low - 0.5 : low, to = low == high ? high + 0.5 : high,   \
                     step = (to - from) / bins;                                                    \
        if (!(x >= rounded(from) && x <= rounded(to) && step < INFINITY && from < to))             \
            return -1;                                                                             \
        int bin = (int)fmin(fmax((x - from) * (1 / step), 0.0), bins - 1.0);                       \
        bin -= bin > 0 && x < rounded(bin * step + from);                                          \
        return bin + (bin < bins - 1 && x >= rounded((bin + 1) * step + from));                    \
    }
DEFINE_BIN(bin_of_f16, float, half_from_double)
DEFINE_BIN(bin_by_edges, float, convert_float)
DEFINE_BIN(bin_of_f64, double, convert_double)

/* Most values are so far inside a bin that float32's rounding cannot matter. */
INLINE int bin_of_f32(float x, double low, double high, int bins)
{
    const float scale = bins / (high - low), place = (x - (float)low) * scale;
    const float slack = (fabs(low) + fabs(high) + 0x1p-100) * 0x1p-20 * scale;
    const int bin = (int)(place > 0 && place < bins ? place : 0);
    return slack > 0 && place - bin > slack && place - bin < 1 - slack
               ? bin
               : bin_by_edges(x, low, high, bins);
}

/* To a count of 64 bits, with atomics of 32. */
INLINE void add_to_count(global uint *count, uint more)
{
    if (more && atomic_add(count, more) + more < more)
        atomic_inc(count + 1);
}
