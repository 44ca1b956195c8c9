/* The first kernel of a job that centres its rows. */
#include "kernels/primitives/centring.h"

#define SAMPLES 256
#if FP64
typedef double share_t;
#else
typedef float share_t;
#endif

/* centre[k] = the mean of a sample of rows. Any centre gives right answers; a good one is fast.
 * One group for each column, padding included. It also clears the status, which saves a launch. */
kernel GROUP_OF(64) void find_centre(SET_PARAMETERS)
{
    local share_t shares[64];
    const uint k = get_group_id(0), id = get_local_id(0), count = min(rows.count, (ulong)SAMPLES);
    if (k == 0 && id < STATUS_COUNT)
        status[id] = 0;
    share_t share = 0;
    for (uint n = id; n < count && k < columns; n += 64) {
        const ulong i = n * (rows.count / count);
        share += AS_UNIT(load_a(a + i * rows.row_stride + k * rows.column_stride), scales[i]) /
                 (share_t)count;
    }
    shares[id] = share;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (id == 0) {
        for (int other = 1; other < 64; other++)
            share += shares[other];
        centre[k] = share;
    }
}
