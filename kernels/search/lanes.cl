/* The one nearest of a few base rows, on a CPU. The lanes run across queries, which are read as
 * they lie, screened directly in the type of SCORES, and settled on the spot. A work-item takes
 * BLOCK of them. The base comes packed, in tiles of TOGETHER rows. OUT is the tag of the distances.
 *
 * Under cosine a score is the squared distance between unit vectors, in float32: unlike their
 * product, it tells apart directions that are close together. Under dot it is minus the product. */
#include "kernels/primitives/exact.h"
#include "kernels/search/bound.h"

#pragma options BLOCK MOST_ROWS OUT SCORES TOGETHER

#define SCORE STORED(SCORES)
#define COLUMN_TAG A
#define COLUMN_TYPE SCORE
#include "kernels/primitives/columns.h"

#define SLICE 128 /* the columns that are in hand at once */
typedef WIDE(MASK(SCORES), LANES) numbers;

#if METRIC == COSINE
#define TAKE_SCORE(total, x, y) fma((x) - (y), (x) - (y), total)
#else
#define TAKE_SCORE(total, x, y) TAKE(total, METRIC == DOT ? -(x) : (x), y)
#endif

/* What makes the queries unit vectors; or NaN, for one too long or too short for float32. */
INLINE column_t load_scales(global const double *scales, ulong first, ulong count)
{
    column_t all;
    UNROLLED (lane, LANES) {
        const double scale = scales[min(first + lane, count - 1)];
        LANE(SCORE, all, lane) = scale == 0 || (scale > 0x1p-90 && scale < 0x1p90) ? scale : NAN;
    }
    return all;
}

/* Of each lane's query. */
struct ranking {
    column_t best, second;
    numbers nearest;
    column_t size; /* under dot, the sum of its magnitudes */
};

INLINE void rank(struct ranking *r, column_t score, uint row)
{
    const column_t loser = r->best > score ? r->best : score;
    r->second = loser < r->second ? loser : r->second;
    r->nearest = score < r->best ? (numbers)row : r->nearest;
    r->best = score < r->best ? score : r->best;
}

/* scores[j] = those of the LANES queries from `first` on for base row j, of `rows`. They are ranked
 * as they come, since the scores of many rows outgrow the first-level cache. */
INLINE void screen(struct matrix queries, global const double *scales, ulong first,
                   global const SCORE *base, global const float *biases, uint rows, struct screen s,
                   column_t *scores, struct ranking *r)
{
    const column_t scale = METRIC == COSINE ? load_scales(scales, first, queries.rows) : 1;
    column_t x[SLICE];
    for (uint k0 = 0; k0 < s.columns; k0 += SLICE) {
        const int count = min((uint)SLICE, s.columns - k0);
        const uint ranked = k0 + count == s.columns ? rows : 0;
        load_columns(queries, first, k0, count, x);
        for (int k = 0; IS_PRODUCT && k < count; k++) {
            r->size += fabs(x[k]);
            x[k] *= scale;
        }
        for (uint j = 0; j < s.segment_rows; j += TOGETHER) {
            global const SCORE *tile = base + (ulong)j * s.padded_columns + k0 * TOGETHER;
            column_t totals[TOGETHER];
            UNROLLED (n, TOGETHER) /* a row of zeros has a bias of 1, and the others none */
                totals[n] = k0 ? scores[j + n] : METRIC == COSINE ? biases[j + n] : 0;
            for (int k = 0; k < count; k++)
                UNROLLED (n, TOGETHER)
                    totals[n] = TAKE_SCORE(totals[n], x[k], (column_t)tile[k * TOGETHER + n]);
            UNROLLED (n, TOGETHER) {
                scores[j + n] = totals[n];
                if (j + n < ranked)
                    rank(r, totals[n], j + n);
            }
        }
    }
}

INLINE SCORE largest_value(global const SCORE *base, struct screen s)
{
    column_t sizes = 0;
    for (uint at = 0; at < s.segment_rows * s.padded_columns; at += LANES) {
        const column_t size = fabs(FETCH_UNALIGNED(SCORE, LANES, base + at));
        sizes = size > sizes ? size : sizes;
    }
    SCORE largest = 0;
    UNROLLED (lane, LANES)
        largest = fmax(largest, LANE(SCORE, sizes, lane));
    return largest;
}

/* The most that the nearest row can score, which may be infinite or NaN. docs/search.md derives it.
 */
INLINE column_t limits_of(column_t best, column_t query_sizes, SCORE largest, SCORE d)
{
    const SCORE gamma = GAMMA(d, 0);
    if (gamma > MOST_GAMMA)
        return INFINITY;
    if (METRIC == DOT) {
        /* It overflows before any score does, and covers values that are flushed. */
        const column_t reach = 2 * (query_sizes + 0x1p-100f) * (largest + 0x1p-100f);
        return best + gamma * reach + d * 0x1p-120f;
    }
    if (METRIC == COSINE) {
        /* For the rounding of the unit vectors, and then for that of float64. */
        const column_t apart = sqrt(best) + 0x1p-20f + sqrt(d + 8) * 0x1p-24f;
        best = apart * apart;
    }
    return DIRECT_LIMIT(best, gamma, d);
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

kernel GROUP_OF(1) void assign_lanes(
    global const STORED(A) *restrict a, global const STORED(B) *restrict b, struct pair_of_sets p,
    global uint *status, struct screen s, global long *restrict index,
    global STORED(OUT) *restrict distance, global const SCORE *restrict packed_base,
    global const float *restrict row_biases, global const double *restrict query_scales)
{
    const struct matrix queries = {a, p.a.count, p.columns, p.a.column_stride > 1};
    const ulong start = s.first_query + get_group_id(0) * BLOCK;
    const ulong end = min(start + BLOCK, s.first_query + s.queries);
    const SCORE largest = METRIC == DOT ? largest_value(packed_base, s) : 0;
    column_t scores[MOST_ROWS];
    uint settled = 0;
    for (ulong first = start; first < end; first += LANES) {
        struct ranking r = {(column_t)INFINITY, (column_t)INFINITY};
        screen(queries, query_scales, first, packed_base, row_biases, p.b.count, s, scores, &r);

        /* A query that is not finite has no finite limit, and so is ambiguous. */
        const column_t limits = limits_of(r.best, r.size, largest, s.columns);
        const numbers ambiguous = !(r.second > limits);
        const int count = min((ulong)LANES, end - first);
        for (int lane = 0; lane < count && any(ambiguous); lane++) {
            if (!LANE(MASK(SCORES), ambiguous, lane))
                continue;
            if (!is_finite(a, p, first + lane))
                atomic_max(status + STATUS_NOT_FINITE, 1);
            const SCORE limit = LANE(SCORE, limits, lane);
            LANE(MASK(SCORES), r.nearest, lane) = judge(a, b, p, first + lane, scores, lane, limit);
            settled++;
        }
        for (int lane = 0; lane < count; lane++)
            index[first + lane] = LANE(MASK(SCORES), r.nearest, lane);
        for (ulong i = first; distance && i < first + count; i++) {
            const ulong j = index[i];
            double exact;
            exact_one(a, b, p, i, &j, &exact);
            distance[i] = KEY(key_of(exact));
        }
    }
    atomic_add(status + STATUS_SETTLED, settled);
}
