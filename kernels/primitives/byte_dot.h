/* Products of bytes, four to a word: unsigned in `rows`, and signed in `query`. With HAS_BYTE_DOT
 * the device has an instruction for it. */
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

#if HAS_BYTE_DOT && defined(__AVX512F__)
#define HAS_VECTOR_BYTE_DOT 1
#else
#define HAS_VECTOR_BYTE_DOT 0
#endif

INLINE int16 add_byte_dots(int16 sums, uint16 rows, uint query)
{
#if HAS_VECTOR_BYTE_DOT
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(rows), "v"((uint16)query));
#else
    ADD_BYTES(int16, sums, rows, query);
#endif
    return sums;
}
