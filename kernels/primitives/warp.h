/* Exchanges between the 32 work-items of an NVIDIA warp, all of which must take part. NVIDIA's
 * OpenCL has no sub-groups, but it takes inline PTX. */
#include "kernels/primitives/element.h"

#if PTX

/* A barrier for the warp alone. */
INLINE void warp_meet(void)
{
    asm volatile("bar.warp.sync 0xffffffff;" : : : "memory");
}

/* The value that lane 0 holds. */
INLINE uint warp_first(uint value)
{
    asm volatile("shfl.sync.idx.b32 %0, %0, 0, 31, 0xffffffff;" : "+r"(value));
    return value;
}

/* The warp's number in its group. By way of an exchange, the compiler sees that all lanes agree on
 * it, and keeps what follows from it in the registers that they share. */
INLINE uint warp_number(void)
{
    return warp_first(get_local_id(0) / WARP);
}

/* A bit for each of the `lanes` in which it is true. Only those need take part. */
INLINE uint warp_ballot(bool truth, uint lanes)
{
    uint bits;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.ballot.b32 %0, p, %2; }"
                 : "=r"(bits)
                 : "r"((uint)truth), "r"(lanes));
    return bits;
}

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
