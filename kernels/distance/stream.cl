/* Many rows of A against a few of B, at the speed of reading A. B comes packed. A launch takes
 * FEW rows of B from `j` on, and rows t.first to t.end of A. A subgroup of SUBGROUP work-items
 * splits the columns between them, and each loads VECTOR elements at a time. */
#include "kernels/primitives/metric.h"
#include "kernels/primitives/warp.h"

#pragma options COLUMN_MAJOR DEPTH FEW GROUP SUBGROUP VECTOR

typedef WIDE(REAL, VECTOR) vector;
DEFINE_LOAD(load_vector, A, REAL, VECTOR, FETCH_ALIGNED)

#define B_ROW(f) (packed + min(j + (f), t.b.count - 1) * t.columns)

/* Joins the totals of a subgroup whose lanes are `apart` apart. Its first lane gets the result. */
INLINE REAL join_subgroup(REAL total, uint sub_lane, uint apart, local REAL *shared)
{
#if PTX
    if (apart * SUBGROUP <= WARP) {
#pragma unroll
        for (uint lanes = apart; lanes < apart * SUBGROUP; lanes *= 2) {
            const REAL other = WARP_XOR(REAL, total, lanes);
            total = JOIN(total, other);
        }
        return total;
    }
#endif
    if (SUBGROUP > 1) {
        shared[get_local_id(0)] = total;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint other = 1; sub_lane == 0 && other < SUBGROUP; other++)
            total = JOIN(total, shared[get_local_id(0) + other * apart]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    return total;
}

#if !COLUMN_MAJOR
/* A subgroup takes one row, and a vector runs along it. */
kernel GROUP_OF(GROUP) void distance_stream(TABLE_PARAMETERS, global const REAL *restrict packed,
                                            ulong j)
{
    local REAL shared[GROUP];
    const uint sub_lane = get_local_id(0) % SUBGROUP;
    const ulong wanted = t.first + get_global_id(0) / SUBGROUP, i = min(wanted, t.end - 1);
    a += i * t.columns;
    vector totals[FEW] = {0};
#pragma unroll DEPTH
    for (uint k = sub_lane * VECTOR; k < (uint)t.columns; k += SUBGROUP * VECTOR) {
        const vector x = SCALED(load_vector(a + k), a_scales[i]);
        UNROLLED (f, FEW)
            totals[f] = TAKE(totals[f], x, FETCH_ALIGNED(REAL, VECTOR, B_ROW(f) + k));
    }
    UNROLLED (f, FEW) {
        REAL total = 0;
        UNROLLED (lane, VECTOR)
            total = JOIN(total, LANE(REAL, totals[f], lane));
        total = join_subgroup(total, sub_lane, 1, shared);
        if (sub_lane == 0 && wanted == i && j + f < t.b.count)
            CELL(i, j + f) = finish(total);
    }
}
#else
/* A subgroup takes VECTOR rows, and a vector runs across them. */
kernel GROUP_OF(GROUP) void distance_stream(TABLE_PARAMETERS, global const REAL *restrict packed,
                                            ulong j)
{
    local REAL shared[GROUP];
    const uint subgroups = GROUP / SUBGROUP, sub_lane = get_local_id(0) / subgroups;
    const ulong wanted =
        t.first + (get_group_id(0) * subgroups + get_local_id(0) % subgroups) * VECTOR;
    const ulong i = min(wanted, t.end - VECTOR);
    vector totals[FEW] = {0};
#pragma unroll DEPTH
    for (uint k = sub_lane; k < (uint)t.columns; k += SUBGROUP) {
        const vector x =
            SCALED(load_vector(a + k * t.a.count + i), FETCH_ALIGNED(REAL, VECTOR, a_scales + i));
        UNROLLED (f, FEW) {
            const vector y = B_ROW(f)[k];
            totals[f] = TAKE(totals[f], x, y);
        }
    }
    UNROLLED (f, FEW)
        UNROLLED (lane, VECTOR) {
            const REAL total =
                join_subgroup(LANE(REAL, totals[f], lane), sub_lane, subgroups, shared);
            if (sub_lane == 0 && wanted == i && j + f < t.b.count)
                CELL(i + lane, j + f) = finish(total);
        }
}
#endif
