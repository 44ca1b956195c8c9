/* Arithmetic in float64, on any device. Where there is none it is done in integers, and rounds as
 * IEEE 754 does, except that f64_fma rounds twice. That takes some tens of instructions for each
 * operation, and only scalars. F64 converts any scalar. */

#if FP64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

typedef double float64;
#define f64_to_float(x) ((float)(x))
#define F64(x) ((double)(x))
#define f64_of_bits(x) as_double(x)
#define f64_bits as_ulong
#define f64_add(a, b) ((a) + (b))
#define f64_sub(a, b) ((a) - (b))
#define f64_mul(a, b) ((a) * (b))
#define f64_div(a, b) ((a) / (b))
#define f64_neg(a) (-(a))
#define f64_less(a, b) ((a) < (b))
#define f64_at_most(a, b) ((a) <= (b))
#define f64_equal(a, b) ((a) == (b))
#define f64_fma fma
#define f64_abs fabs
#define f64_sqrt sqrt
#define f64_floor floor
#define f64_is_nan(x) ((x) != (x))
#define f64_fmod fmod
#define f64_ldexp ldexp
#define f64_to_long(x) ((long)(x))
#else

typedef struct {
    ulong bits;
} float64;

#define SIGN_BIT (1UL << 63)
#define INFINITE_BITS (0x7ffUL << 52)
#define NOT_A_NUMBER ((float64){INFINITE_BITS | 1UL << 51})

#define f64_of_bits(x) ((float64){x})
#define f64_bits(x) ((x).bits)
#define f64_neg(a) f64_of_bits((a).bits ^ SIGN_BIT)
#define f64_abs(a) f64_of_bits((a).bits & ~SIGN_BIT)
#define f64_sub(a, b) f64_add(a, f64_neg(b))
#define f64_fma(a, b, c) f64_add(f64_mul(a, b), c)

/* A finite size is digits * 2^power. Digits that have lost bits have their lowest set. */
struct parts {
    ulong digits;
    int power;
};

/* With the highest bit of the digits set, unless they are 0. */
INLINE struct parts normalised(struct parts p)
{
    const int zeros = clz(p.digits | 1);
    return (struct parts){p.digits << zeros, p.power - zeros};
}

/* A format has that many bits of fraction, and that bias in its exponent. */
INLINE struct parts parts_in(ulong size, int fraction, int bias)
{
    const int exponent = size >> fraction;
    return normalised((struct parts){size - ((ulong)max(exponent - 1, 0) << fraction),
                                     max(exponent, 1) - bias - fraction});
}

INLINE ulong rounded_to(struct parts p, int fraction, int bias)
{
    p = normalised(p);
    const int exponent = p.power + 63 + bias, lost = 63 - fraction + max(1 - exponent, 0);
    if (p.digits == 0 || lost > 64)
        return 0;
    if (exponent > 2 * bias)
        return (ulong)(2 * bias + 1) << fraction;
    const ulong kept = p.digits >> (lost - 1) >> 1, rest = p.digits << (64 - lost);
    return ((ulong)max(exponent - 1, 0) << fraction) + kept + ((rest | (kept & 1)) > SIGN_BIT);
}

#define SIZE_BITS(x) ((x).bits & ~SIGN_BIT)
#define PARTS_OF(x) parts_in(SIZE_BITS(x), 52, 1023)
#define WITH_SIGN(bits, size) f64_of_bits(((bits) & SIGN_BIT) | (size))
#define ROUNDED(bits, digits, power)                                                               \
    WITH_SIGN(bits, rounded_to((struct parts){digits, power}, 52, 1023))
#define f64_is_nan(x) (SIZE_BITS(x) > INFINITE_BITS)

#define CONVERSION INLINE __attribute__((overloadable)) float64
CONVERSION F64(float64 x)
{
    return x;
}
CONVERSION F64(ulong x)
{
    return ROUNDED(0, x, 0);
}
CONVERSION F64(long x)
{
    return ROUNDED(x, abs(x), 0);
}
CONVERSION F64(int x)
{
    return F64((long)x);
}
CONVERSION F64(uint x)
{
    return F64((ulong)x);
}
CONVERSION F64(float x)
{
    const ulong sign = (ulong)as_uint(x) << 32, size = as_uint(x) & INT_MAX;
    if (size >= 0x800000)
        return WITH_SIGN(sign, (size << 29) + (size < 0x7f800000 ? 896UL << 52 : 1792UL << 52));
    return ROUNDED(sign, size, -149);
}

/* Its bits in a narrower format, whose sign is that bit. */
static uint f64_narrowed(float64 x, int sign, int fraction, int bias)
{
    return (uint)(x.bits >> 63) << sign | rounded_to(PARTS_OF(x), fraction, bias) |
           (f64_is_nan(x) ? 1U << (fraction - 1) : 0);
}
#define f64_to_float(x) as_float(f64_narrowed(x, 31, 23, 127))

/* Towards 0, of one that fits in 64 bits. */
INLINE long f64_to_long(float64 x)
{
    const struct parts p = PARTS_OF(x);
    const ulong size = p.power > -64 ? p.digits >> -p.power : 0;
    return x.bits & SIGN_BIT ? -size : size;
}

/* In the order of the numbers, with both zeros alike. */
INLINE long rank_of(float64 x)
{
    return x.bits & SIGN_BIT ? -SIZE_BITS(x) : x.bits;
}

#define DEFINE_COMPARISON(name, sign)                                                              \
    INLINE bool name(float64 a, float64 b)                                                         \
    {                                                                                              \
        return rank_of(a) sign rank_of(b) && !f64_is_nan(a) && !f64_is_nan(b);                     \
    }
DEFINE_COMPARISON(f64_less, <)
DEFINE_COMPARISON(f64_at_most, <=)
DEFINE_COMPARISON(f64_equal, ==)

static float64 f64_add(float64 a, float64 b)
{
    const bool swaps = SIZE_BITS(a) < SIZE_BITS(b), cancels = (a.bits ^ b.bits) & SIGN_BIT;
    const float64 large = {swaps ? b.bits : a.bits}, small = {swaps ? a.bits : b.bits};
    if (cancels && SIZE_BITS(a) == SIZE_BITS(b))
        return SIZE_BITS(a) >= INFINITE_BITS ? NOT_A_NUMBER : f64_of_bits(0);
    if (SIZE_BITS(large) >= INFINITE_BITS || SIZE_BITS(small) == 0)
        return large;
    const struct parts x = PARTS_OF(large), y = PARTS_OF(small);
    const int apart = min(x.power - y.power + 1, 63);
    const ulong lesser = y.digits >> apart | (y.digits << (64 - apart) != 0);
    return ROUNDED(large.bits, (x.digits >> 1) + (cancels ? -lesser : lesser), x.power + 1);
}

static float64 f64_floor(float64 x)
{
    if (!f64_less(f64_abs(x), F64(0x1p52f)) || SIZE_BITS(x) == 0)
        return x;
    const long whole = f64_to_long(x);
    return F64(whole - f64_less(x, F64(whole)));
}

static float64 f64_mul(float64 a, float64 b)
{
    const ulong large = max(SIZE_BITS(a), SIZE_BITS(b)), small = min(SIZE_BITS(a), SIZE_BITS(b));
    if (large >= INFINITE_BITS)
        return small == 0 ? NOT_A_NUMBER : WITH_SIGN(a.bits ^ b.bits, large);
    const struct parts x = PARTS_OF(a), y = PARTS_OF(b);
    return ROUNDED(a.bits ^ b.bits, mul_hi(x.digits, y.digits) | (x.digits * y.digits != 0),
                   x.power + y.power + 64);
}

/* Long division, for that many bits of the quotient. It leaves twice the remainder. */
INLINE ulong divide_digits(ulong *rest, ulong divisor, int bits)
{
    ulong quotient = 0;
#pragma unroll 1
    for (; bits > 0; bits--) {
        quotient = 2 * quotient + (*rest >= divisor);
        *rest = 2 * (*rest >= divisor ? *rest - divisor : *rest);
    }
    return quotient;
}

static float64 f64_div(float64 a, float64 b)
{
    const bool is_huge = SIZE_BITS(a) == INFINITE_BITS || SIZE_BITS(b) == 0;
    const bool is_nothing = SIZE_BITS(a) == 0 || SIZE_BITS(b) == INFINITE_BITS;
    if (f64_is_nan(a) || f64_is_nan(b) || (is_huge && is_nothing))
        return NOT_A_NUMBER;
    if (is_huge || is_nothing)
        return WITH_SIGN(a.bits ^ b.bits, is_huge ? INFINITE_BITS : 0);
    const struct parts x = PARTS_OF(a), y = PARTS_OF(b);
    ulong rest = x.digits >> 1;
    const ulong quotient = divide_digits(&rest, y.digits >> 1, 58);
    return ROUNDED(a.bits ^ b.bits, quotient | (rest != 0), x.power - y.power - 57);
}

static float64 f64_fmod(float64 a, float64 b)
{
    if (SIZE_BITS(a) >= INFINITE_BITS || f64_is_nan(b) || SIZE_BITS(b) == 0)
        return NOT_A_NUMBER;
    if (SIZE_BITS(a) < SIZE_BITS(b))
        return a;
    const struct parts x = PARTS_OF(a), y = PARTS_OF(b);
    ulong rest = x.digits >> 1;
    divide_digits(&rest, y.digits >> 1, x.power - y.power + 1);
    return ROUNDED(a.bits, rest, y.power);
}

static float64 f64_sqrt(float64 a)
{
    if (SIZE_BITS(a) == 0 || a.bits >= INFINITE_BITS)
        return SIZE_BITS(a) == 0 || a.bits == INFINITE_BITS ? a : NOT_A_NUMBER;
    const struct parts x = PARTS_OF(a);
    const int odd = x.power & 1;
    ulong digits = x.digits >> odd, root = 0, rest = 0;
#pragma unroll 1
    for (int bit = 0; bit < 58; bit++, digits <<= 2) {
        rest = rest << 2 | digits >> 62;
        const bool fits = rest > 4 * root;
        rest -= fits ? 4 * root + 1 : 0;
        root = 2 * root + fits;
    }
    return ROUNDED(0, root | (rest != 0), (x.power + odd) / 2 - 26);
}

INLINE float64 f64_ldexp(float64 a, int power)
{
    const struct parts x = PARTS_OF(a);
    return SIZE_BITS(a) >= INFINITE_BITS ? a : ROUNDED(a.bits, x.digits, x.power + power);
}
#endif

/* As the type in memory of the tag f32 or f64. */
#define F64_AS(tag, x) CAT(F64_AS_, tag)(x)
#define F64_AS_f32 f64_to_float
#define F64_AS_f64
#define f64_is_finite(x) f64_less(f64_abs(x), F64(INFINITY))
