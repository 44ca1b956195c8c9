/* The one nearest of a few base rows, on a CPU. The lanes run across queries, which are read as
 * they lie, screened directly in the type of SCORES, and settled on the spot. A work-item takes
 * BLOCK of them. The base comes packed, in tiles of TOGETHER rows. OUT is the tag of the distances.
 */
#include "kernels/primitives/exact.h"
#include "kernels/search/bound.h"

#pragma options BLOCK MOST_ROWS OUT SCORES TOGETHER

#define SCORE STORED(SCORES)
#define COLUMN_TAG A
#define COLUMN_TYPE SCORE
#include "kernels/primitives/columns.h"

#define SLICE 128 /* the columns that are in hand at once */
typedef WIDE(MASK(SCORES), LANES) numbers;

/* scores[j] = the distances from the LANES queries from `first` on to base row j. */
INLINE void screen(struct matrix queries, ulong first, global const SCORE *base, struct screen s,
                   column_t *scores)
{
    column_t x[SLICE];
    for (uint k0 = 0; k0 < s.columns; k0 += SLICE) {
        const int count = min((uint)SLICE, s.columns - k0);
        load_columns(queries, first, k0, count, x);
        for (uint j = 0; j < s.segment_rows; j += TOGETHER) {
            global const SCORE *tile = base + (ulong)j * s.padded_columns + k0 * TOGETHER;
            column_t totals[TOGETHER] = {0};
            for (int k = 0; k < count; k++)
                UNROLLED (n, TOGETHER)
                    totals[n] = TAKE(totals[n], x[k], (column_t)tile[k * TOGETHER + n]);
            UNROLLED (n, TOGETHER)
                scores[j + n] = k0 ? JOIN(scores[j + n], totals[n]) : totals[n];
        }
    }
}

/* The nearest to query i of the rows that score within the limit. */
static ulong judge(global const STORED(A) * a, global const STORED(B) * b, struct pair_of_sets p,
                   ulong i, const column_t *scores, int lane, SCORE limit)
{
    double distance;
    struct ranked best = {INFINITY, NOBODY};
    for (ulong j = 0; j < p.b.count; j++) {
        if (LANE(SCORE, scores[j], lane) > limit)
            continue;
        exact_one(a, b, p, i, &j, &distance);
        keep_best(&best, distance, j);
    }
    return best.row;
}

static bool is_finite(global const STORED(A) * a, struct pair_of_sets p, ulong i)
{
    bool finite = true;
    for (ulong k = 0; k < p.columns; k++)
        finite &= isfinite(load_a(a + i * p.a.row_stride + k * p.a.column_stride));
    return finite;
}

kernel GROUP_OF(1) void assign_lanes(global const STORED(A) *restrict a,
                                     global const STORED(B) *restrict b, struct pair_of_sets p,
                                     global uint *status, struct screen s,
                                     global long *restrict index,
                                     global STORED(OUT) *restrict distance,
                                     global const SCORE *restrict packed_base)
{
    const struct matrix queries = {a, p.a.count, p.columns, p.a.column_stride > 1};
    const ulong start = s.first_query + get_group_id(0) * BLOCK;
    const ulong end = min(start + BLOCK, s.first_query + s.queries);
    const SCORE d = s.columns, gamma = GAMMA(d, 0);
    column_t scores[MOST_ROWS];
    uint settled = 0;
    for (ulong first = start; first < end; first += LANES) {
        screen(queries, first, packed_base, s, scores);
        column_t best = INFINITY, second = INFINITY;
        numbers nearest = 0;
        for (int j = 0; j < p.b.count; j++) {
            const numbers wins = scores[j] < best;
            const column_t loser = best > scores[j] ? best : scores[j];
            second = loser < second ? loser : second;
            best = wins ? scores[j] : best;
            nearest = wins ? (numbers)j : nearest;
        }

        /* A query that is not finite has no finite score, and so is ambiguous. */
        const column_t limits = gamma > MOST_GAMMA ? INFINITY : DIRECT_LIMIT(best, gamma, d);
        const numbers ambiguous = !(second > limits);
        const int count = min((ulong)LANES, end - first);
        for (int lane = 0; lane < count && any(ambiguous); lane++) {
            if (!LANE(MASK(SCORES), ambiguous, lane))
                continue;
            if (!is_finite(a, p, first + lane))
                atomic_max(status + STATUS_NOT_FINITE, 1);
            const SCORE limit = LANE(SCORE, limits, lane);
            LANE(MASK(SCORES), nearest, lane) = judge(a, b, p, first + lane, scores, lane, limit);
            settled++;
        }
        for (int lane = 0; lane < count; lane++)
            index[first + lane] = LANE(MASK(SCORES), nearest, lane);
        for (ulong i = first; distance && i < first + count; i++) {
            const ulong j = index[i];
            double exact;
            exact_one(a, b, p, i, &j, &exact);
            distance[i] = KEY(key_of(exact));
        }
    }
    atomic_add(status + STATUS_SETTLED, settled);
}
