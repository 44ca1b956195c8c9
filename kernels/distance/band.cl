/* Many rows of A against some tens of B, from b_first to b_end. A group takes one band of the rows
 * from t.first to t.end, and writes its part of the table by way of local memory, so in runs. */
#include "kernels/primitives/band.h"

#pragma options IN_LAPS

kernel GROUP_OF(GROUP) void distance_band(TABLE_PARAMETERS, ulong b_first, ulong b_end)
{
    local struct band band;
    if (!IN_LAPS) { /* an H100 takes 7% longer if these are not known to be all of B */
        b_first = 0;
        b_end = t.b.count;
    }
    const ulong i0 = t.first + get_group_id(0) * BAND;
    const uint height = min((ulong)BAND, t.end - i0);
    for (ulong j0 = b_first; j0 < b_end; j0 += FEW) {
        const uint width = min((ulong)FEW, b_end - j0);
        REAL totals[EACH][FEW];
        band_totals(a, a_scales, b, b_scales, t, i0, j0 + min(SLOT, width - 1), false, &band,
                    totals);
        UNROLLED (m, EACH)
            UNROLLED (f, FEW)
                band.a[f][BAND_ROW(m)] = finish(totals[m][f]);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (t.b_stride > 1) {
            for (uint f = 0; f < width; f++)
                UNROLLED (m, EACH)
                    if (BAND_ROW(m) < height)
                        CELL(i0 + BAND_ROW(m), j0 + f) = band.a[f][BAND_ROW(m)];
            continue;
        }
        const uint f = get_local_id(0) % width, apart = GROUP / width;
        const uint top = get_local_id(0) / width;
#pragma unroll 4
        for (uint i = top < apart ? top : height; i < height; i += apart)
            out[(i0 + i) * t.a_stride + j0 + f] = band.a[f][i];
    }
}
