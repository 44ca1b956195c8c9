/* Many rows of A against a few of B, at the speed of reading A. B comes packed. A launch takes
 * FEW rows of B from `j` on, and rows t.first to t.end of A. A team of TEAM work-items splits the
 * columns between them, and each loads VECTOR elements at a time. */
#include "kernels/distance/metric.h"
#include "kernels/warp.h"

typedef WIDE(REAL, VECTOR) vector;
DEFINE_LOAD(load_vector, A, REAL, VECTOR, FETCH_ALIGNED)

#define B_ROW(f) (packed + min(j + (f), t.b.count - 1) * t.columns)

/* Joins the totals of a team whose members are `apart` apart. Its first member gets the result. */
INLINE REAL join_team(REAL total, uint member, uint apart, local REAL *shared)
{
#if PTX
    if (apart * TEAM <= WARP) {
#pragma unroll
        for (uint lanes = apart; lanes < apart * TEAM; lanes *= 2) {
            const REAL other = WARP_XOR(REAL, total, lanes);
            total = JOIN(total, other);
        }
        return total;
    }
#endif
    if (TEAM > 1) {
        shared[get_local_id(0)] = total;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint other = 1; member == 0 && other < TEAM; other++)
            total = JOIN(total, shared[get_local_id(0) + other * apart]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    return total;
}

#if !COLUMN_MAJOR
/* A team takes one row, and a vector runs along it. */
kernel GROUP_OF(GROUP) void distance_stream(TABLE_PARAMETERS, global const REAL *restrict packed,
                                            ulong j)
{
    local REAL shared[GROUP];
    const uint member = get_local_id(0) % TEAM;
    const ulong wanted = t.first + get_global_id(0) / TEAM, i = min(wanted, t.end - 1);
    a += i * t.columns;
    vector totals[FEW] = {0};
#pragma unroll DEPTH
    for (uint k = member * VECTOR; k < (uint)t.columns; k += TEAM * VECTOR) {
        const vector x = SCALED(load_vector(a + k), a_scales[i]);
        UNROLLED (f, FEW)
            totals[f] = TAKE(totals[f], x, FETCH_ALIGNED(REAL, VECTOR, B_ROW(f) + k));
    }
    UNROLLED (f, FEW) {
        REAL total = 0;
        UNROLLED (lane, VECTOR)
            total = JOIN(total, LANE(REAL, totals[f], lane));
        total = join_team(total, member, 1, shared);
        if (member == 0 && wanted == i && j + f < t.b.count)
            CELL(i, j + f) = finish(total);
    }
}
#else
/* A team takes VECTOR rows, and a vector runs across them. */
kernel GROUP_OF(GROUP) void distance_stream(TABLE_PARAMETERS, global const REAL *restrict packed,
                                            ulong j)
{
    local REAL shared[GROUP];
    const uint teams = GROUP / TEAM, member = get_local_id(0) / teams;
    const ulong wanted = t.first + (get_group_id(0) * teams + get_local_id(0) % teams) * VECTOR;
    const ulong i = min(wanted, t.end - VECTOR);
    vector totals[FEW] = {0};
#pragma unroll DEPTH
    for (uint k = member; k < (uint)t.columns; k += TEAM) {
        const vector x =
            SCALED(load_vector(a + k * t.a.count + i), FETCH_ALIGNED(REAL, VECTOR, a_scales + i));
        UNROLLED (f, FEW) {
            const vector y = B_ROW(f)[k];
            totals[f] = TAKE(totals[f], x, y);
        }
    }
    UNROLLED (f, FEW)
        UNROLLED (lane, VECTOR) {
            const REAL total = join_team(LANE(REAL, totals[f], lane), member, teams, shared);
            if (member == 0 && wanted == i && j + f < t.b.count)
                CELL(i + lane, j + f) = finish(total);
        }
}
#endif
