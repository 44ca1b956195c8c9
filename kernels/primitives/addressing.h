/* Index arithmetic. The host's half is daemon/ops/primitives/addressing.h. */
#include "kernels/primitives/element.h"

#pragma options MAP_AXES NARROW

#if !GPU && defined(__x86_64__) /* PoCL's own mul_hi takes four products */
#define HIGH_HALF(a, b) ((ulong)((unsigned __int128)(a) * (b) >> 64))
#else
#define HIGH_HALF mul_hi
#endif

/* Replaces *index with the quotient, and returns the remainder. */
INLINE ulong split(ulong *index, struct divisor by)
{
    const ulong estimate = HIGH_HALF(*index, by.reciprocal); /* right, or one too small */
    const ulong rest = *index - estimate * by.value;
    *index = estimate + (rest >= by.value);
    return rest >= by.value ? rest - by.value : rest;
}

/* The same in a third of the instructions, for an index below 2^32. */
INLINE uint split_narrow(uint *index, struct divisor by)
{
    const uint estimate = mul_hi(*index, (uint)(by.reciprocal >> 32)), value = by.value;
    const uint rest = *index - estimate * value;
    *index = estimate + (rest >= value);
    return rest >= value ? rest - value : rest;
}

/* A kernel that counts in `index_t` is built with NARROW where all its indices allow it. */
#ifndef NARROW
#define NARROW 0
#endif
#if NARROW
typedef uint index_t;
#define split_index split_narrow
#else
typedef ulong index_t;
#define split_index split
#endif

#ifdef MAP_AXES
/* The row-major index of the element with this column-major one. */
INLINE ulong row_major_index(const struct index_map *map, ulong index)
{
    ulong transposed = 0;
    UNROLLED (i, MAP_AXES) {
        const ulong along = i == MAP_AXES - 1 ? index : split(&index, map->axes[i].size);
        transposed += along * map->axes[i].stride;
    }
    return transposed;
}
#endif
