/* The trials of seed.h on a GPU, band by band. REAL is double. */
#include "kernels/kmeans/seed.h"
#include "kernels/primitives/band.h"

kernel GROUP_OF(GROUP) void try_centres(SEED_PARAMETERS)
{
    local struct band band;
    const ulong block = first_block + get_group_id(0);
    struct table t = {p.a, p.b, p.columns, .first = block * block_rows - first_row};
    t.end = min(t.first + block_rows, p.a.count);
    for (uint n0 = 0; n0 < trials.count; n0 += FEW) {
        const ulong j = trials.rows[min(n0 + SLOT, (uint)trials.count - 1)];
        double totals[FEW] = {0};
        for (ulong i0 = t.first; i0 < t.end; i0 += BAND) {
            double distances[EACH][FEW];
            band_totals(a, 0, b, 0, t, i0, j, false, &band, distances);
            UNROLLED (m, EACH) {
                const ulong i = first_row + i0 + BAND_ROW(m);
                if (i - first_row >= t.end)
                    continue;
                const double weight = weights ? weights[i] : 1;
                const double cost = trials.count == 1 ? INFINITY : costs[i];
                uint bits = n0 ? gains[i] : 0;
                UNROLLED (f, FEW) {
                    totals[f] += fmin(cost, WEIGHED(distances[m][f], weight));
                    bits |= (uint)(WEIGHED(distances[m][f], weight) < cost) << (n0 + f);
                }
                gains[i] = bits;
                if (trials.count == 1)
                    costs[i] = fmin(cost, WEIGHED(distances[m][0], weight));
            }
        }

        const uint id = get_local_id(0);
        UNROLLED (f, FEW)
            band.a[f][id] = totals[f];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (id < FEW && n0 + id < trials.count) {
            double total = 0;
#pragma unroll 8
            for (uint other = 0; other < GROUP; other++)
                total += band.a[id][other];
            sums[(n0 + id) * blocks + block] = total;
        }
    }
}
