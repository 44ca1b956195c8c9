/* What generated code calls: NumPy's meaning of each operation where C's differs, and derivatives.
 * Nothing here can fault, whatever its operands are. */
#include "kernels/expression/args.h"
#include "kernels/expression/elementary.h"
#include "kernels/primitives/addressing.h"

#pragma OPENCL FP_CONTRACT OFF

#if NARROW
typedef int place_t;
#else
typedef long place_t;
#endif

#define DEFINE_TO_HALF(type)                                                                       \
    INLINE ushort half_bits_of_##type(type x)                                                      \
    {                                                                                              \
        ushort bits;                                                                               \
        vstore_half(x, 0, (half *)&bits);                                                          \
        return bits;                                                                               \
    }

/* A float16 is held as a float. A CPU converts by the bits, since its compiler cannot make vectors
 * of vload_half and vstore_half. */
#if GPU
INLINE float half_from_bits(ushort bits)
{
    return vload_half(0, (const half *)&bits);
}

DEFINE_TO_HALF(float)
#else
#define BIAS_GAP ((127 - 15) << 23)

INLINE float half_from_bits(ushort bits)
{
    const int size = bits & 0x7fff;
    const int subnormal = as_int(size * 0x1p-24f),
              other = (size << 13) + (size < 0x7c00 ? BIAS_GAP : 2 * BIAS_GAP);
    return as_float((size < 0x400 ? subnormal : other) | (uint)(bits & 0x8000) << 16);
}

/* To nearest, and ties to even. A subnormal's last place is that of 0.5. */
INLINE ushort half_bits_of_float(float x)
{
    const uint size = as_uint(x) & 0x7fffffff;
    const uint subnormal = as_uint(as_float(size) + 0.5f) - as_uint(0.5f),
               normal = (size - BIAS_GAP + 0xfff + (size >> 13 & 1)) >> 13;
    const uint rounded = size < as_uint(0x1p-14f) ? subnormal : normal < 0x7c00 ? normal : 0x7c00;
    return (x != x ? 0x7e00 : rounded) | (as_uint(x) >> 16 & 0x8000);
}
#endif
#if FP64
DEFINE_TO_HALF(float64)
#else
#define half_bits_of_float64(x) f64_narrowed(x, 15, 10, 15)
#endif
#define half_from_float(x) half_from_bits(half_bits_of_float(x))
#define half_from_float64(x) half_from_bits(half_bits_of_float64(x))

/* Among a pass's numbers, a float has the bits of a float64. */
#define float64_from_number f64_of_bits
#define float_from_number(bits) f64_to_float(f64_of_bits(bits))

/* Each ends up as its type's low bits. */
INLINE long whole_from_float(float x)
{
    return x >= -0x1p63f && x < 0x1p63f  ? (long)x
           : x >= 0x1p63f && x < 0x1p64f ? as_long((ulong)x)
                                         : LONG_MIN;
}

INLINE long whole_from_float64(float64 x)
{
    return f64_less(f64_abs(x), F64(0x1p63f)) ? f64_to_long(x)
           : f64_less(F64(0), x) && f64_less(x, F64(0x1p64f))
               ? f64_to_long(f64_sub(x, F64(0x1p63f))) | LONG_MIN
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
#if FP64
DEFINE_FLOORED(float64)
#endif
#define power_float64 pow

#define MINIMUM(x, y) (((x) < (y)) | ((x) != (x)) ? (x) : (y))
#define MAXIMUM(x, y) (((x) > (y)) | ((x) != (x)) ? (x) : (y))

#define minimum_float64(x, y) (f64_less(x, y) | f64_is_nan(x) ? (x) : (y))
#define maximum_float64(x, y) (f64_less(y, x) | f64_is_nan(x) ? (x) : (y))

/* An integer in a float's order, with NaN as `for_nan`; and back. Extremes of integers vectorise.
 */
#define IN_ORDER(bits, most) ((bits) ^ ((bits) < 0 ? (most) : 0))
#define key_of_float(x, for_nan) ((x) != (x) ? (for_nan) : IN_ORDER(as_int(x), INT_MAX))
#define key_of_float64(x, for_nan)                                                                 \
    (f64_is_nan(x) ? (for_nan) : IN_ORDER((long)f64_bits(x), LONG_MAX))
#define float_from_key(key) as_float(IN_ORDER(convert_int_sat(key), INT_MAX))
#define float64_from_key(key) f64_of_bits(IN_ORDER(key, LONG_MAX))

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
#define DEFINE_BIN(name, rounded)                                                                  \
    INLINE int name(float64 x, float64 low, float64 high, int bins)                                \
    {                                                                                              \
        const float64 margin = F64(f64_equal(low, high) ? 0.5f : 0);                               \
        const float64 from = f64_sub(low, margin), to = f64_add(high, margin),                     \
                      step = f64_div(f64_sub(to, from), F64(bins));                                \
        if (!(f64_at_most(F64(rounded(from)), x) && f64_at_most(x, F64(rounded(to))) &&            \
              f64_is_finite(step) && f64_less(from, to)))                                          \
            return -1;                                                                             \
        const float64 place = f64_mul(f64_sub(x, from), f64_div(F64(1), step));                    \
        int bin = !f64_less(F64(0), place)     ? 0                                                 \
                  : f64_less(place, F64(bins)) ? f64_to_long(place)                                \
                                               : bins - 1;                                         \
        bin -= bin > 0 && f64_less(x, F64(rounded(EDGE(bin))));                                    \
        return bin + (bin < bins - 1 && f64_at_most(F64(rounded(EDGE(bin + 1))), x));              \
    }
#define EDGE(bin) f64_add(f64_mul(F64(bin), step), from)
DEFINE_BIN(bin_by_half_edges, half_from_float64)
DEFINE_BIN(bin_by_float_edges, f64_to_float)
DEFINE_BIN(bin_of_f64, F64)
#define bin_of_f16(x, low, high, bins) bin_by_half_edges(F64(x), low, high, bins)

/* Most values are so far inside a bin that float32's rounding cannot matter. */
INLINE int bin_of_f32(float x, float64 low, float64 high, int bins)
{
    const float from = f64_to_float(low), to = f64_to_float(high);
    const float scale = f64_to_float(f64_div(F64(bins), f64_sub(high, low))),
                place = (x - from) * scale;
    const float slack = (fabs(from) + fabs(to) + 0x1p-100f) * 0x1p-20f * scale;
    const int bin = (int)(place > 0 && place < bins ? place : 0);
    return slack > 0 && place - bin > slack && place - bin < 1 - slack
               ? bin
               : bin_by_float_edges(F64(x), low, high, bins);
}

/* To a count of 64 bits, with atomics of 32. */
INLINE void add_to_count(global uint *count, uint more)
{
    if (more && atomic_add(count, more) + more < more)
        atomic_inc(count + 1);
}
