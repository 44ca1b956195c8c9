/* Index arithmetic. The host's half is daemon/ops/addressing.h. */
#include "kernels/element.h"

/* Dividing by a 64-bit number takes about a hundred instructions; this takes about ten. */
struct divisor {
    ulong value, reciprocal;
};

/* Replaces *index with the quotient, and returns the remainder. */
INLINE ulong split(ulong *index, struct divisor by)
{
    const ulong estimate = mul_hi(*index, by.reciprocal); /* right, or one too small */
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
#if NARROW
typedef uint index_t;
#define split_index split_narrow
#else
typedef ulong index_t;
#define split_index split
#endif

struct index_map {
    struct axis_map {
        struct divisor size, block;
        ulong block_stride, stride;
    } axes[16];
};

#ifdef MAP_AXES
/* Where the element with this row-major index is stored. *run says how many elements, from that
 * one on, are stored side by side. */
INLINE ulong stored_at(const struct index_map *map, ulong index, ulong *run)
{
    ulong offset = 0;
    *run = 1;
    UNROLLED (i, MAP_AXES) {
        const struct axis_map axis = map->axes[i];
        ulong along = i == MAP_AXES - 1 ? index : split(&index, axis.size);
        if (MAP_BRICKS && i < 3) {
            const ulong left = axis.size.value - along, within = split(&along, axis.block);
            offset += along * axis.block_stride + within * axis.stride;
            if (i == 0)
                *run = min(left, axis.block.value - within);
        } else {
            offset += along * axis.stride;
        }
    }
    return offset;
}
#endif
