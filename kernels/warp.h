/* Exchanges between the 32 work-items of an NVIDIA warp, all of which must take part. NVIDIA's
 * OpenCL has no sub-groups, but it takes inline PTX. */
#include "kernels/element.h"

#if PTX
#define WARP 32

INLINE uint warp_xor_uint(uint value, uint lanes)
{
    uint other;
    asm volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, 0xffffffff;"
                 : "=r"(other)
                 : "r"(value), "r"(lanes));
    return other;
}

INLINE float warp_xor_float(float value, uint lanes)
{
    return as_float(warp_xor_uint(as_uint(value), lanes));
}

INLINE ulong warp_xor_ulong(ulong value, uint lanes)
{
    return upsample(warp_xor_uint(value >> 32, lanes), warp_xor_uint((uint)value, lanes));
}

#define warp_xor_int(value, lanes) as_int(warp_xor_uint(as_uint(value), lanes))
#define warp_xor_long(value, lanes) as_long(warp_xor_ulong(as_ulong(value), lanes))
#define warp_xor_double(value, lanes) as_double(warp_xor_ulong(as_ulong(value), lanes))

/* The value held by the work-item whose lane differs from this one's in the bits of `lanes`. */
#define WARP_XOR(type, value, lanes) CAT(warp_xor_, type)(value, lanes)
#endif
