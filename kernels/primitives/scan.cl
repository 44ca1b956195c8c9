/* Running totals of `count` values, which are `narrow` or else `wide`. A work-item takes the block
 * of EACH whose number is from `first` to `end`. */
#include "kernels/primitives/element.h"

#pragma options EACH

#define BLOCK_PARAMETERS                                                                           \
    global const uint *narrow, global const ulong *wide, ulong count, ulong first, ulong end

/* Where there is a `largest`, it is raised to the largest narrow value. */
kernel void add_up_blocks(BLOCK_PARAMETERS, global ulong *sums, global uint *largest)
{
    const ulong block = first + get_global_id(0);
    if (block >= end)
        return;
    ulong sum = 0;
    uint most = 0;
    for (ulong i = block * EACH; i < min((block + 1) * EACH, count); i++) {
        sum += narrow ? narrow[i] : wide[i];
        most = max(most, narrow ? narrow[i] : 0);
    }
    sums[block] = sum;
    if (largest && (!GPU || most > *largest))
        atomic_max(largest, most);
}

/* totals[i] = the sum of the values before value i, for i up to `count`. `starts` has that for each
 * block, unless there is only one. `totals` may be `wide`. */
kernel void scan_blocks(BLOCK_PARAMETERS, global const ulong *starts, global ulong *totals)
{
    const ulong block = first + get_global_id(0), stop = min((block + 1) * EACH, count);
    if (block >= end)
        return;
    ulong total = starts ? starts[block] : 0;
    for (ulong i = block * EACH; i < stop; i++) {
        const ulong value = narrow ? narrow[i] : wide[i];
        totals[i] = total;
        total += value;
    }
    if (stop == count)
        totals[count] = total;
}
