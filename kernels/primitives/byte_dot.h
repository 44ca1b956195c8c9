/* Products of bytes, four to a word: unsigned in `rows`, and signed in `query`. With HAS_BYTE_DOT
 * the device multiplies them faster than floats. */
#include "kernels/primitives/element.h"

#pragma options HAS_BYTE_DOT

/* For words, or vectors of them. */
#define ADD_BYTES(type, sums, rows, query)                                                         \
    UNROLLED (byte, 4)                                                                             \
    sums += as_##type((rows) >> 8 * byte & 255) * (char)((query) >> 8 * byte)

INLINE int add_byte_dot(int sum, uint row, uint query)
{
#if HAS_BYTE_DOT && PTX
    asm("dp4a.u32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(row), "r"(query));
#else
    ADD_BYTES(int, sum, row, query);
#endif
    return sum;
}

#define HAS_VNNI (HAS_BYTE_DOT && VECTOR_REGISTERS == 32)
#if defined(__AVX2__) && !GPU
#define HAS_AVX2 1
#else
#define HAS_AVX2 0
#endif

/* The largest size of a query's bytes. AVX2 adds two products in 16 bits, and would saturate. */
#define MOST_QUERY_BYTE (HAS_AVX2 && !HAS_VNNI ? 64 : 127)

#if HAS_AVX2
INLINE int8 byte_dots(uint8 rows, uint query)
{
    typedef char bytes __attribute__((vector_size(32)));
    return __builtin_ia32_pmaddwd256(
        __builtin_ia32_pmaddubsw256(__builtin_astype(rows, bytes),
                                    __builtin_astype((uint8)query, bytes)),
        (short16)1);
}
#endif

INLINE int16 add_byte_dots(int16 sums, uint16 rows, uint query)
{
#if HAS_VNNI
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(rows), "v"((uint16)query));
#elif HAS_AVX2
    sums.lo += byte_dots(rows.lo, query);
    sums.hi += byte_dots(rows.hi, query);
#else
    ADD_BYTES(int16, sums, rows, query);
#endif
    return sums;
}
