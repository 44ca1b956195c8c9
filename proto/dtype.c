#include "proto/dtype.h"

#include <float.h>
#include <math.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the wire's byte order is the host's");
_Static_assert(LDBL_MANT_DIG >= 64, "a long double must hold any 64-bit integer");

const char *const gc_dtype_names[GC_DTYPE_COUNT + 1] = {
    "bool",   "int8",   "int16",  "int32",   "int64",   "uint8",
    "uint16", "uint32", "uint64", "float16", "float32", "float64",
};

static const struct {
    char kind;
    unsigned char size;
} dtypes[GC_DTYPE_COUNT] = {
    {'b', 1}, {'i', 1}, {'i', 2}, {'i', 4}, {'i', 8}, {'u', 1},
    {'u', 2}, {'u', 4}, {'u', 8}, {'f', 2}, {'f', 4}, {'f', 8},
};

union element {
    uint64_t bits;
    float f32;
    double f64;
};

size_t gc_dtype_size(enum gc_dtype dtype)
{
    return dtypes[dtype].size;
}

char gc_dtype_kind(enum gc_dtype dtype)
{
    return dtypes[dtype].kind;
}

int gc_dtype_find(char kind, size_t size_bytes)
{
    for (int i = 0; i < GC_DTYPE_COUNT; i++)
        if (dtypes[i].kind == kind && dtypes[i].size == size_bytes)
            return i;
    return -1;
}

/* _Float16 would do these two, but only from GCC 12 and Clang 15 on. */
static double half_value(uint64_t bits)
{
    const int exponent = (int)(bits >> 10 & 31);
    const double fraction = (double)(bits & 1023);
    double value = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
    if (exponent == 31)
        value = fraction != 0 ? NAN : INFINITY;
    return bits & 0x8000 ? -value : value;
}

static uint64_t half_bits(double value)
{
    const uint64_t sign = signbit(value) ? 0x8000 : 0;
    const double size = fabs(value);
    if (!(size < 65520))
        return sign | (isnan(value) ? 0x7e00 : 0x7c00);
    const int exponent = size < 0x1p-14 ? -14 : ilogb(size);
    return sign | (((uint64_t)(exponent + 14) << 10) + (uint64_t)rint(ldexp(size, 10 - exponent)));
}

long double gc_dtype_read(enum gc_dtype dtype, const void *data, uint64_t index)
{
    const size_t size = dtypes[dtype].size;
    union element element = {0};
    memcpy(&element, (const char *)data + index * size, size);
    if (dtypes[dtype].kind == 'f')
        return size == 2 ? half_value(element.bits) : size == 4 ? element.f32 : element.f64;
    if (dtypes[dtype].kind == 'i') {
        const unsigned spare = 64 - 8 * (unsigned)size;
        return (int64_t)(element.bits << spare) >> spare;
    }
    return dtype == GC_BOOL ? element.bits != 0 : element.bits;
}

void gc_dtype_write(enum gc_dtype dtype, void *data, uint64_t index, long double value)
{
    union element element;
    if (dtype == GC_FLOAT64)
        element.f64 = (double)value;
    else if (dtype == GC_FLOAT32)
        element.f32 = (float)value;
    else if (dtype == GC_FLOAT16)
        element.bits = half_bits((double)value);
    else
        element.bits = value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
    memcpy((char *)data + index * dtypes[dtype].size, &element, dtypes[dtype].size);
}
