/* The one nearest of a few base rows (B), on a GPU. A group takes one band of the queries (A) from
 * t.first to t.end, which are read as they lie and screened directly. Those that rounding leaves in
 * doubt are listed for judge.cl. With MEASURES the others' scores are their distances. */
#include "kernels/distance/band.h"
#include "kernels/search/bound.h"

static bool is_finite(global const STORED(A) * a, struct table t, ulong i)
{
    bool finite = true;
    for (ulong k = 0; k < t.columns; k++)
        finite &= isfinite(load_a(a + i * t.a.row_stride + k * t.a.column_stride));
    return finite;
}

kernel GROUP_OF(GROUP) void assign_band(global const STORED(A) *restrict a,
                                        global const STORED(B) *restrict b, struct table t,
                                        global uint *facts, global struct doubt *restrict doubts,
                                        global long *restrict index,
                                        global float *restrict distance)
{
    local struct band band;
    for (ulong cell = get_global_id(0); cell < t.b.count * t.columns; cell += get_global_size(0))
        if (!isfinite(load_b(b + cell)))
            atomic_max(facts + FACT_NOT_FINITE, 1);

    const ulong i0 = t.first + get_group_id(0) * BAND;
    const uint rows = t.b.count;
    REAL best[EACH], second[EACH];
    uint nearest[EACH] = {0};
    UNROLLED (m, EACH)
        best[m] = second[m] = INFINITY;
    for (uint j0 = 0; j0 < rows; j0 += FEW) {
        REAL scores[EACH][FEW];
        band_totals(a, 0, b, 0, t, i0, min(j0 + SLOT, rows - 1), j0 > 0, &band, scores);
        UNROLLED (f, FEW) {
            if (j0 + f >= rows)
                break;
            UNROLLED (m, EACH) {
                nearest[m] = scores[m][f] < best[m] ? j0 + f : nearest[m];
                second[m] = fmin(second[m], fmax(best[m], scores[m][f]));
                best[m] = fmin(best[m], scores[m][f]);
            }
        }
    }

    const REAL d = t.columns, gamma = GAMMA(d, 0);
    UNROLLED (m, EACH) {
        const ulong i = i0 + BAND_ROW(m);
        if (i >= t.end)
            continue;
        if (gamma <= MOST_GAMMA && second[m] > DIRECT_LIMIT(best[m], gamma, d)) {
            index[i] = nearest[m];
            if (MEASURES)
                distance[i] = finish(best[m]);
            continue;
        }
        doubts[atomic_inc(facts + FACT_DOUBTS)].query = i - t.first;
        /* A query that is not finite has no finite score, and so is in doubt. */
        if (isinf(best[m]) && !is_finite(a, t, i))
            atomic_max(facts + FACT_NOT_FINITE, 1);
    }
}
