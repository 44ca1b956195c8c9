/* Kernels that do nothing but lean on one limit of the device. A group's work is fixed, so the host
 * sets the length of a launch by the number of groups. */
#include "kernels/primitives/byte_dot.h"

#pragma options BLOCK_BYTES CHAINS GROUP IN_WARPGROUPS LANES REAL ROUNDS

#if GPU
typedef uint4 unit;
typedef REAL lanes;
#else
typedef uint16 unit;
typedef WIDE(REAL, LANES) lanes;
#endif
#define BLOCK_UNITS (BLOCK_BYTES / sizeof(unit))
#define FOR_UNITS(i)                                                                               \
    const ulong start = (uint)get_group_id(0) % blocks * BLOCK_UNITS + get_local_id(0);            \
    _Pragma("unroll 4") for (ulong i = start; i < start + BLOCK_UNITS; i += GROUP)

kernel void do_nothing(global uint *memory, uint blocks)
{
}

/* The memory holds zeros, so nothing is written; but the compiler cannot know that. */
kernel GROUP_OF(GROUP) void read_blocks(global unit *memory, uint blocks)
{
    unit seen = 0;
    FOR_UNITS(i)
    {
        PREFETCH(memory + i + 32);
        seen |= memory[i];
    }
    if (any(seen != 0))
        memory[0] = seen;
}

kernel GROUP_OF(GROUP) void copy_blocks(global unit *memory, uint blocks)
{
    global const unit *restrict from = memory;
    global unit *restrict to = memory + blocks * BLOCK_UNITS;
    FOR_UNITS(i)
    {
        PREFETCH(from + i + 32);
        STREAM(from[i], to + i);
    }
}

/* Where the chains would not fit in registers, half of them go twice as far. */
#define FOLDS (GPU || VECTOR_REGISTERS > CHAINS ? 1 : 2)
#define HELD (CHAINS / FOLDS)

kernel GROUP_OF(GROUP) void multiply_add(global lanes *memory, uint blocks)
{
    const lanes x = memory[0];
    lanes chains[HELD], total = 0;
    UNROLLED (i, HELD)
        chains[i] = x + i;
#pragma unroll 16
    for (int round = 0; round < FOLDS * ROUNDS; round++)
        UNROLLED (i, HELD)
            chains[i] = fma(chains[i], x, x);
    UNROLLED (i, HELD)
        total += chains[i];
    if (blocks == 0)
        memory[1] = total;
}

#if GPU
typedef int words;
#define ADD_DOTS(sums, x) add_byte_dot(sums, x, x)
#else
typedef int16 words;
#define ADD_DOTS(sums, x) add_byte_dots(sums, as_uint16(x), blocks)
#endif

kernel GROUP_OF(GROUP) void multiply_bytes(global words *memory, uint blocks)
{
    words chains[HELD], total = 0;
    UNROLLED (i, HELD)
        chains[i] = memory[0] + i;
#pragma unroll 4
    for (int round = 0; round < FOLDS * ROUNDS; round++)
        UNROLLED (i, HELD)
            chains[i] = ADD_DOTS(chains[i], chains[(i + 1) % HELD]);
    UNROLLED (i, HELD)
        total += chains[i];
    if (blocks == 0)
        memory[1] = total;
}

#if PTX >= 80
kernel GROUP_OF(GROUP) void multiply_tensors(global float4 *memory, uint blocks)
{
    const uint x = as_uint(memory[0].x);
    float4 chains[CHAINS], total = 0;
    UNROLLED (i, CHAINS)
        chains[i] = i;
    for (int round = 0; round < ROUNDS; round++)
        UNROLLED (i, CHAINS)
            asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3},"
                         "{%4, %4, %4, %4}, {%4, %4}, {%0, %1, %2, %3};"
                         : "+f"(chains[i].x), "+f"(chains[i].y), "+f"(chains[i].z),
                           "+f"(chains[i].w)
                         : "r"(x));
    UNROLLED (i, CHAINS)
        total += chains[i];
    if (blocks == 0)
        memory[1] = total;
}
#endif

#ifdef IN_WARPGROUPS
#include "kernels/primitives/wgmma.h"

kernel GROUP_OF(GROUP) void multiply_in_warpgroups(global uint4 *memory, uint blocks)
{
    local uint4 base[GROUP] __attribute__((aligned(128)));
    const uint4 x = base[get_local_id(0)] = memory[0];
    barrier(CLK_LOCAL_MEM_FENCE);
    four_sums sums[TILE_ROWS / 8] = {0}, total = 0;
#pragma unroll 1
    for (int round = 0; round < ROUNDS; round += TILE_ROWS / 8) {
        products_begin(sums);
        UNROLLED (i, CHAINS)
            products_add(sums, x.lo, x.hi, base, 0);
        products_await(sums);
    }
    UNROLLED (i, TILE_ROWS / 8)
        total += sums[i];
    if (blocks == 0)
        memory[1] = as_uint4(total);
}
#endif

#if PTX == 90
kernel GROUP_OF(GROUP) void multiply_float64_tensors(global double4 *memory, uint blocks)
{
    const double x = memory[0].x;
    double4 chains[CHAINS], total = 0;
    UNROLLED (i, CHAINS)
        chains[i] = i;
    for (int round = 0; round < ROUNDS; round++)
        UNROLLED (i, CHAINS)
            asm volatile("mma.sync.aligned.m16n8k16.row.col.f64.f64.f64.f64 {%0, %1, %2, %3},"
                         "{%4, %4, %4, %4, %4, %4, %4, %4}, {%4, %4, %4, %4}, {%0, %1, %2, %3};"
                         : "+d"(chains[i].x), "+d"(chains[i].y), "+d"(chains[i].z),
                           "+d"(chains[i].w)
                         : "d"(x));
    UNROLLED (i, CHAINS)
        total += chains[i];
    if (blocks == 0)
        memory[1] = total;
}
#endif
