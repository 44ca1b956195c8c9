/* Labels the points (A) of many small problems at once. Each has n points and k centroids, and
 * counts its labels from its first centroid among all. A work-item takes LANES points of one
 * problem, screens by the distance itself in REAL, and settles in float64 if the runner-up is
 * within rounding. */
#include "kernels/primitives/metric.h"

#pragma options COLUMNS GROUP LANES

typedef WIDE(REAL, LANES) reals;
typedef WIDE(MASK(COMPUTE), LANES) places;

#define EPSILON CAT(EPSILON_, COMPUTE)
#define EPSILON_f32 0x1p-23f
#define EPSILON_f64 0x1p-52
#define UNDERFLOW CAT(UNDERFLOW_, COMPUTE) /* more than that can lose */
#define UNDERFLOW_f32 0x1p-100f
#define UNDERFLOW_f64 0x1p-1000

DEFINE_LOAD_64(load_centroid, COMPUTE)

static uint settled_label(global const STORED(A) * point, global const REAL *centroids, uint k)
{
    uint label = 0;
    float64 least = F64(INFINITY);
    for (uint j = 0; j < k; j++) {
        float64 total = F64(0);
        for (uint c = 0; c < COLUMNS; c++)
            total =
                take_64(total, load_a_64(point + c), load_centroid(centroids + j * COLUMNS + c));
        if (f64_less(total, least))
            label = j, least = total;
    }
    return label;
}

/* A problem has `blocks` groups, and is passed over if its clusters are not `live`. */
kernel GROUP_OF(GROUP) void label_batch(global const STORED(A) *restrict a,
                                        global const REAL *restrict centroids, uint n, uint k,
                                        uint blocks, global const uchar *restrict live,
                                        uint first_group, global long *restrict labels)
{
    const uint group = first_group + get_group_id(0), problem = group / blocks;
    const uint first = group % blocks * (GROUP * LANES) + get_local_id(0);
    if (first >= n || (live && !live[problem * k]))
        return;
    a += (ulong)problem * n * COLUMNS;
    centroids += (ulong)problem * k * COLUMNS;
    reals x[COLUMNS], best = INFINITY, second = INFINITY;
    places label = 0;
    UNROLLED (lane, LANES)
        UNROLLED (c, COLUMNS)
            LANE(REAL, x[c], lane) =
                load_a(a + (ulong)min(first + lane * GROUP, n - 1) * COLUMNS + c);
#pragma unroll 2
    for (uint j = 0; j < k; j++) {
        reals total = 0;
        UNROLLED (c, COLUMNS)
            total = TAKE(total, x[c], centroids[j * COLUMNS + c]);
        const reals loser = total < best ? best : total;
        label = total < best ? (places)j : label;
        best = total < best ? total : best;
        second = loser < second ? loser : second;
    }
    UNROLLED (lane, LANES) {
        const uint i = first + lane * GROUP;
        const REAL limit = LANE(REAL, best, lane) * (1 + 2 * (COLUMNS + 4) * EPSILON) + UNDERFLOW;
        if (i < n)
            labels[(ulong)problem * n + i] =
                problem * k + (LANE(REAL, second, lane) > limit
                                   ? LANE(MASK(COMPUTE), label, lane)
                                   : settled_label(a + (ulong)i * COLUMNS, centroids, k));
    }
}
