/* The H100's product by a warpgroup, which is four warps: 64 queries in registers by 128 base rows
 * in local memory. It is 1.5 times as fast as mma.sync. The values are halves; or if it
 * MULTIPLIES_BYTES, signed bytes by unsigned ones, which is twice as fast again. */
#include "kernels/primitives/element.h"

#pragma options MULTIPLIES_BYTES

/* The driver's compiler refuses these instructions, so they pass through it as comments, which
 * daemon/device/build.c then opens. */
#define SM_90A(text) "//sm_90a " text "\n"

#define SLICE_VECTORS (4 * TILE_ROWS)

/* Where word `word` (two halves) of lane t's eight columns goes, in a slice of a tile of the base.
 * That is [word][row][t], since the instruction takes a lane's words to be 8 columns apart. */
#define PLACE_IN_SLICE(row, t, word) (((word) * TILE_ROWS + (row) % TILE_ROWS) * 4 + (t))

#define LOCAL_ADDRESS(pointer) ((uint)(size_t)(pointer))

#ifdef MULTIPLIES_BYTES
typedef int4 four_sums;
#define SUM "+r"
#define PRODUCT "m64n128k32.s32.s8.u8"
#define PRODUCT_FLAGS "1"
#else
typedef float4 four_sums;
#define SUM "+f"
#define PRODUCT "m64n128k16.f32.f16.f16"
#define PRODUCT_FLAGS "1, 1, 1, 0"
#endif

#define FOUR_SUMS(n) SUM(sums[n].x), SUM(sums[n].y), SUM(sums[n].z), SUM(sums[n].w)
#define SIXTEEN_SUMS(n) FOUR_SUMS(n), FOUR_SUMS(n + 1), FOUR_SUMS(n + 2), FOUR_SUMS(n + 3)
#define ALL_SUMS SIXTEEN_SUMS(0), SIXTEEN_SUMS(4), SIXTEEN_SUMS(8), SIXTEEN_SUMS(12)

/* Naming the sums keeps the compiler from moving their uses past either end of the products. */
INLINE void products_begin(four_sums *sums)
{
    asm volatile(SM_90A("wgmma.fence.sync.aligned;") : ALL_SUMS : : "memory");
}

INLINE void products_await(four_sums *sums)
{
    asm volatile(SM_90A("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;")
                 : ALL_SUMS
                 :
                 : "memory");
}

/* Starts to add the products over the 32 bytes of a row that have this number. */
INLINE void products_add(four_sums *sums, uint2 upper, uint2 lower, local const uint4 *base,
                         uint part)
{
    /* In units of 16 bytes: the address, then the steps along a row and to the next 8 rows. */
    const ulong matrix =
        upsample(8U, LOCAL_ADDRESS(base) / 16 + part * 2 * TILE_ROWS + (TILE_ROWS << 16));
    asm volatile(SM_90A("wgmma.mma_async.sync.aligned." PRODUCT " {"
                        "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15,"
                        "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29,"
                        "%30, %31, %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43,"
                        "%44, %45, %46, %47, %48, %49, %50, %51, %52, %53, %54, %55, %56, %57,"
                        "%58, %59, %60, %61, %62, %63}, {%64, %65, %66, %67}, %68, " PRODUCT_FLAGS
                        ";")
                 : ALL_SUMS
                 : "r"(upper.x), "r"(lower.x), "r"(upper.y), "r"(lower.y), "l"(matrix));
}
