/* The one nearest of a few base rows (B), on a GPU. A group takes one band of the queries (A) from
 * t.first to t.end, which are read as they lie and screened directly. Those that rounding leaves
 * ambiguous are listed for judge.cl. With MEASURES the others' scores are their distances. */
#include "kernels/primitives/band.h"
#include "kernels/search/bound.h"

#pragma options MEASURES

static bool is_finite(global const STORED(A) * a, struct table t, ulong i)
{
    bool finite = true;
    for (ulong k = 0; k < t.columns; k++)
        finite &= isfinite(load_a(a + i * t.a.row_stride + k * t.a.column_stride));
    return finite;
}

/* For a score that may have underflowed. */
static float tiny_distance(global const STORED(A) * a, global const STORED(B) * b, struct table t,
                           ulong i, ulong j)
{
    float64 total = F64(0);
    for (ulong k = 0; k < t.columns; k++)
        total = take_64(total, load_a_64(a + i * t.a.row_stride + k * t.a.column_stride),
                        load_b_64(b + j * t.b.row_stride + k * t.b.column_stride));
    return f64_to_float(METRIC == EUCLIDEAN ? f64_sqrt(total) : total);
}

kernel GROUP_OF(GROUP) void assign_band(global const STORED(A) *restrict a,
                                        global const STORED(B) *restrict b, struct table t,
                                        global uint *status,
                                        global struct ambiguous_query *restrict ambiguous,
                                        global long *restrict index,
                                        global float *restrict distance)
{
    local struct band band;
    for (ulong cell = get_global_id(0); cell < t.b.count * t.columns; cell += get_global_size(0))
        if (!isfinite(load_b(b + cell)))
            atomic_max(status + STATUS_NOT_FINITE, 1);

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
                distance[i] =
                    best[m] > 0x1p-100f ? finish(best[m]) : tiny_distance(a, b, t, i, nearest[m]);
            continue;
        }
        ambiguous[atomic_inc(status + STATUS_AMBIGUOUS)].query = i - t.first;
        /* A query that is not finite has no finite score, and so is ambiguous. */
        if (isinf(best[m]) && !is_finite(a, t, i))
            atomic_max(status + STATUS_NOT_FINITE, 1);
    }
}
