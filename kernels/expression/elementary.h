/* Elementary functions of a float, named as exp_float is. A CPU's compiler cannot turn a loop that
 * calls its library into vectors, so there they are series in float64, with no branch. */
#include "kernels/primitives/element.h"

#if GPU || !FP64
#define exp_float exp
#define log_float log
#define sin_float sin
#define cos_float cos
#define tan_float tan
#define tanh_float tanh
#define power_float pow
#define atan2_float atan2
#else

/* What is left of x after the nearest whole number, for x from 0 up to 2^52. */
#define FRACTION(x) ((x) - ((x) + 0x1p52 - 0x1p52))

/* e^x is scale * (1 + rest). Past 200 it is out of a float's range anyway. */
INLINE double exp_rest(double x, double *scale)
{
    x = x < -200 ? -200 : x > 200 ? 200 : x;
    const double whole = x * M_LOG2E + 0x1.8p52, r = x - (whole - 0x1.8p52) * M_LN2;
    double sum = 1;
    UNROLLED (i, 8)
        sum = fma(sum, r * (1.0 / (9 - i)), 1);
    *scale = as_double((as_ulong(whole) + 1023) << 52);
    return sum * r;
}

INLINE float exp_of(double x)
{
    double scale;
    const double rest = exp_rest(x, &scale);
    return fma(scale, rest, scale);
}

INLINE float tanh_float(float x)
{
    double scale;
    const double rest = exp_rest(2.0 * x, &scale), less_1 = fma(scale, rest, scale - 1);
    return x == 0 ? x : less_1 / (less_1 + 2);
}

INLINE double log_of(double x)
{
    const long power = as_long(as_ulong(x) - as_ulong(M_SQRT1_2)) >> 52;
    const double near_1 = as_double(as_ulong(x) - (as_ulong(power) << 52));
    const double s = (near_1 - 1) / (near_1 + 1);
    double sum = 0;
    UNROLLED (i, 7)
        sum = fma(sum, s * s, 2.0 / (13 - 2 * i));
    return x == 0 ? -INFINITY : x < 0 ? NAN : x < INFINITY ? fma((int)power, M_LN2, s * sum) : x;
}

INLINE float power_float(float x, float y)
{
    const float size = x == 1 || (x == -1 && y == y) || y == 0 ? 1 : exp_of(y * log_of(fabs(x)));
    const double count = fabs(y) < 0x1p24f ? fabs(y) : y == y ? 0 : 0.5;
    const bool is_whole = FRACTION(count) == 0, is_odd = is_whole && FRACTION(count / 2) != 0;
    return x < 0 && x > -INFINITY && !is_whole ? NAN : is_odd && as_int(x) < 0 ? -size : size;
}

INLINE float atan2_float(float y, float x)
{
    const bool is_steep = fabs(y) > fabs(x);
    const float low = fabs(is_steep ? x : y), high = fabs(is_steep ? y : x);
    const bool is_near_1 = low > 0.4142f * high || (low == high && low > 0);
    const double t = low == high ? 0
                                 : (is_near_1 ? (double)low - high : low) /
                                       (is_near_1 ? (double)low + high : high);
    double sum = 0;
    UNROLLED (i, 11)
        sum = fma(sum, -t * t, 1.0 / (21 - 2 * i));
    const double flat = fma(sum, t, is_near_1 ? M_PI_4 : 0),
                 right = is_steep ? M_PI_2 - flat : flat;
    return copysign((float)(as_int(x) < 0 ? M_PI - right : right), y);
}

/* The size of x in turns, less some whole ones: from about -1/2 to 1/2. Each piece of 1 / 2 pi has
 * an exact product with a float, and those that give whole numbers are passed over. */
INLINE double turns_of(double x)
{
    const double pieces[] = {0x145f306dp-31,  0x19391054p-60, 0x14fe13abp-89, 0x1d1f534dp-118,
                             0x1b81b6c5p-147, 0x5664f10p-176, 0x1c820ff2p-205};
    double parts[4];
    x = fabs(x);
    UNROLLED (i, 4) {
        double piece = pieces[i];
        UNROLLED (skipped, 3)
            piece = x >= 0x1p54 * (1L << 29 * skipped) ? pieces[i + 1 + skipped] : piece;
        parts[i] = x * piece;
    }
    const double turns = FRACTION(parts[0]) + FRACTION(parts[1]);
    return turns - (turns + 0x1.8p52 - 0x1.8p52) + parts[2] + parts[3];
}

/* Of up to a quarter turn. */
INLINE double sin_of_turns(double turns)
{
    const double x = 2 * M_PI * turns;
    double sum = 1;
    UNROLLED (i, 6)
        sum = fma(sum, x * x * (-1.0 / ((13 - 2 * i) * (12 - 2 * i))), 1);
    return sum * x;
}

INLINE double sin_of(double x)
{
    const double turns = turns_of(x);
    const double size = sin_of_turns(fabs(turns) > 0.25 ? copysign(0.5, turns) - turns : turns);
    return as_long(x) < 0 ? -size : size;
}

#define cos_of(x) sin_of_turns(0.25 - fabs(turns_of(x)))
#define exp_float exp_of
#define log_float(x) ((float)log_of(x))
#define sin_float(x) ((float)sin_of(x))
#define cos_float(x) ((float)cos_of(x))
#define tan_float(x) ((float)(sin_of(x) / cos_of(x)))
#endif
