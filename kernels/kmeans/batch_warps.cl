/* The screen of batch.cl on NVIDIA's tensor cores, for float32. A value is split into two parts of
 * 11 bits, and a product is that of the high parts plus each high part's with the other's low.
 *
 * A warp takes 32 points. Lane (g, t) = (lane / 4, lane % 4) supplies columns t and t + 4 of each
 * 8, for point g of each 8 and for centroid g of a run; and it gets those points' scores for the
 * run's centroids 2t and 2t + 1. */
#include "kernels/kmeans/batch.h"
#include "kernels/primitives/warp.h"

#define DEPTH ((COLUMNS + 7) / 8)
#define RUN_VALUES ((COLUMNS + 1) * SCREENED_RUN)
#define LINE_RUNS                                                                                  \
    (PADDED_CENTROIDS / SCREENED_RUN) /* which give a lane 8 scores for each point                 \
                                       */

/* Centring and the bias lose COLUMNS / 2 + 4 EPSILONs and the split 10. An instruction truncates
 * nine terms and their sum. */
#define ERRORS (COLUMNS / 2 + 14 + 30 * DEPTH)

/* The tensor cores ignore the low part's last 13 bits. */
INLINE float2 split_in_two(float x)
{
    const float high = as_float((as_uint(x) + 0x1000) & ~0x1fffU);
    return (float2)(high, x - high);
}

INLINE float4 multiply_add(float4 x, float2 y, float4 c)
{
    float4 d;
    asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7},"
        "{%8, %9}, {%10, %11, %12, %13};"
        : "=f"(d.x), "=f"(d.y), "=f"(d.z), "=f"(d.w)
        : "r"(as_uint(x.x)), "r"(as_uint(x.y)), "r"(as_uint(x.z)), "r"(as_uint(x.w)),
          "r"(as_uint(y.x)), "r"(as_uint(y.y)), "f"(c.x), "f"(c.y), "f"(c.z), "f"(c.w));
    return d;
}

/* A lane's part of the warp's points, in two tiles of 16. */
struct tiles {
    float4 high[2][DEPTH], low[2][DEPTH];
    float squares[4];
};

INLINE void load_tiles(global const STORED(A) * a, uint n, uint first, global const float *centre,
                       uint lane, struct tiles *x)
{
    UNROLLED (m, 4) {
        x->squares[m] = 0;
        UNROLLED (part, 2 * DEPTH) {
            const uint c = 4 * part + lane % 4, i = min(first + 8 * m + lane / 4, n - 1);
            const float value = c < COLUMNS ? load_a(a + (ulong)i * COLUMNS + c) - centre[c] : 0;
            x->squares[m] = fma(value, value, x->squares[m]);
            LANE(float, x->high[m / 2][part / 2], part % 2 * 2 + m % 2) = split_in_two(value).x;
            LANE(float, x->low[m / 2][part / 2], part % 2 * 2 + m % 2) = split_in_two(value).y;
        }
    }
}

/* `biases` and `values` are the lane's own places in the run's first line and its column's. */
INLINE void score_run(const struct tiles *x, global const float *biases, global const float *values,
                      uint lane, float4 *scores)
{
    scores[0] = scores[1] = FETCH_ALIGNED(float, 2, biases).xyxy;
    UNROLLED (step, DEPTH) {
        float4 y;
        UNROLLED (side, 2) {
            const int c = 8 * step + 4 * side;
            LANE(float2, y, side) =
                split_in_two(c + lane % 4 < COLUMNS ? values[c * SCREENED_RUN] : 0);
        }
        UNROLLED (tile, 2) {
            scores[tile] = multiply_add(x->low[tile][step], y.xz, scores[tile]);
            scores[tile] = multiply_add(x->high[tile][step], y.yw, scores[tile]);
            scores[tile] = multiply_add(x->high[tile][step], y.xz, scores[tile]);
        }
    }
}

/* From what each of four lanes has kept of a point's scores. */
INLINE struct best_two best_of_lanes(struct best_two lines, const float *columns, uint lane)
{
    struct best_two two = NO_BEST_TWO;
    UNROLLED (j, 2 * LINE_RUNS)
        take_total(&two, columns[j], j / 2 * SCREENED_RUN + j % 2);
    two.second = fmin(two.second, lines.second);
    two.place += lines.place * SCREENED_RUN + lane % 4 * 2;
    UNROLLED (bit, 2) {
        two.second = fmin(two.second, warp_xor_float(two.second, 1 << bit));
        take_total(&two, warp_xor_float(two.best, 1 << bit), warp_xor_int(two.place, 1 << bit));
    }
    return two;
}

/* Lane (g, t) gets the label of point 8t + g. False if that is in doubt. */
INLINE bool screen(const struct tiles *x, global const line *runs, uint k, uint lane, uint *label)
{
    float columns[4][2 * LINE_RUNS];
    struct best_two lines[4];
    UNROLLED (m, 4) {
        UNROLLED (j, 2 * LINE_RUNS)
            columns[m][j] = INFINITY;
        lines[m] = NO_BEST_TWO;
    }
    global const float *biases = (global const float *)runs + lane % 4 * 2,
                       *values = (global const float *)(runs + 1 + lane % 4) + lane / 4;
#pragma unroll 1
    for (uint first = 0; first < RUNS(k); first += LINE_RUNS) {
        float4 least = INFINITY;
        UNROLLED (r, LINE_RUNS) {
            float4 scores[2];
            score_run(x, biases, values, lane, scores);
            biases += RUN_VALUES, values += RUN_VALUES;
            UNROLLED (m, 4)
                UNROLLED (j, 2) {
                    const float score = LANE(float, scores[m / 2], m % 2 * 2 + j);
                    columns[m][2 * r + j] = fmin(columns[m][2 * r + j], score);
                    LANE(float, least, m) = r + j ? fmin(LANE(float, least, m), score) : score;
                }
        }
        UNROLLED (m, 4)
            take_total(lines + m, LANE(float, least, m), first);
    }
    struct best_two own = NO_BEST_TWO;
    float own_square = 0;
    UNROLLED (m, 4) {
        const struct best_two two = best_of_lanes(lines[m], columns[m], lane);
        float square = x->squares[m] + warp_xor_float(x->squares[m], 1);
        square += warp_xor_float(square, 2);
        if (lane % 4 == m)
            own.best = two.best, own.second = two.second, own.place = two.place,
            own_square = square;
    }
    *label = min((uint)own.place, k - 1);
    const float bias =
        ((global const float *)runs)[*label / SCREENED_RUN * RUN_VALUES + *label % SCREENED_RUN];
    return own.second > limit_of(own.best, own_square, bias, ERRORS);
}

/* In float64, with the centroids shared among the lanes. */
INLINE uint settled_label(global const STORED(A) * point, global const float *centroids, uint k,
                          uint lane)
{
    struct nearest own = {INFINITY};
#pragma unroll 2
    for (uint j = lane; j < k; j += WARP)
        take_centroid(&own, point, centroids, j);
    UNROLLED (bit, 5) {
        const struct nearest other = {warp_xor_double(own.total, 1 << bit),
                                      warp_xor_uint(own.label, 1 << bit)};
        if (other.total < own.total || (other.total == own.total && other.label < own.label))
            own.total = other.total, own.label = other.label;
    }
    return own.label;
}

kernel GROUP_OF(GROUP) void label_batch_in_warps(LABEL_PARAMETERS)
{
    const uint group = first_group + get_group_id(0), problem = group / blocks;
    const uint lane = get_local_id(0) % WARP, first = group % blocks * GROUP + warp_number() * WARP;
    if (first >= n || (live && !live[problem * k]))
        return;
    a += (ulong)problem * n * COLUMNS;
    centroids += (ulong)problem * k * COLUMNS;
    tables += (ulong)problem * TABLE_LINES(k);
    struct tiles x;
    load_tiles(a, n, first, (global const float *)tables, lane, &x);
    const uint own = first + lane % 4 * 8 + lane / 4;
    uint label;
    const bool is_sure = screen(&x, tables + CENTRE_LINES, k, lane, &label);
    for (uint doubts = warp_ballot(!is_sure && own < n, UINT_MAX); doubts; doubts &= doubts - 1) {
        const uint asker = popcount(~doubts & (doubts - 1)), i = first + asker % 4 * 8 + asker / 4;
        const uint settled = settled_label(a + (ulong)i * COLUMNS, centroids, k, lane);
        label = lane == asker ? settled : label;
    }
    if (own < n)
        labels[(ulong)problem * n + own] = problem * k + label;
}
