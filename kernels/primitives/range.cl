/* What a job asks before it trusts float arithmetic near the ends of its range. The host's half is
 * daemon/ops/primitives/range.h. */
#include "kernels/primitives/element.h"

#pragma options BITS EACH IN

/* One work-item. `x` is an argument so that the device does the arithmetic, not its compiler. */
kernel void halve(float x, global float *out)
{
    *out = x * 0.5f;
}

/* Values are compared by their BITS, which no device flushes. A work-item takes EACH of them. */
kernel void find_outside(global const BITS *restrict values, ulong first, ulong end, ulong low,
                         ulong high, global int *found)
{
    const BITS infinity = KIND(IN) != FLOATING ? (BITS)-1
                          : sizeof(BITS) == 4  ? 0x7f800000
                                               : 0x7ff0000000000000;
    const ulong stride = GPU ? get_local_size(0) : 1;
    first += get_group_id(0) * get_local_size(0) * EACH + get_local_id(0) * (GPU ? 1 : EACH);
    end = min(end, first + EACH * stride);
    int outside = 0;
#if GPU
#pragma unroll 8
#endif
    for (ulong i = first; i < end; i += stride) {
        const BITS size = KIND(IN) == FLOATING ? values[i] << 1 >> 1
                          : KIND(IN) == SIGNED ? min(values[i], -values[i])
                                               : values[i];
        outside |= ((size > 0) & (size < (BITS)low)) | ((size > (BITS)high) & (size <= infinity));
    }
    if (outside)
        *found = 1;
}
