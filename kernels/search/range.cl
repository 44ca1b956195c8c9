/* Looks among a search's float64 distances for one that overflowed, or with DENORMALS_TOO for one
 * that lost digits to underflow. Such rows may not be in their true order. A work-item takes EACH,
 * and *found ends as the lowest place of one, counted from `first`. */
#include "kernels/primitives/element.h"

#pragma options DENORMALS_TOO EACH

kernel void find_out_of_range(global const long *index, global const double *distance, ulong first,
                              ulong end, global uint *found)
{
    const ulong start = first + get_global_id(0) * EACH;
    for (ulong n = start; n < min(start + EACH, end); n++) {
        const double size = fabs(distance[n]);
        if ((!(size < INFINITY) && index[n] >= 0) ||
            (DENORMALS_TOO && size > 0 && size < DBL_MIN)) {
            atomic_min(found, (uint)(n - first));
            return;
        }
    }
}
