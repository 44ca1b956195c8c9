/* The nearest row of a base that is one segment, on tensor cores. The queries (A) go straight from
 * memory to registers, unless IS_PACKED says that there is a packed copy, which there must be
 * of those too long for registers; it begins with query `first_packed`. One pass decides most of
 * them. The rest, which are ambiguous, take a second pass that lists their candidates for judge.cl.
 */
#include "kernels/primitives/centring.h"
#include "kernels/search/bound.h"
#include "kernels/search/moves.h"
#include "kernels/search/top_two.h"

#pragma options FOLLOWS_MOVES GROUP IS_PACKED MEASURES VECTOR WHOLE_SLICES

#define ASSIGN_PARAMETERS                                                                          \
    SET_PARAMETERS, global struct ambiguous_query *restrict ambiguous,                             \
        global const uint4 *restrict packed, ulong first_packed, uint first, uint end
#define BASE_PARAMETERS                                                                            \
    global const uint4 *restrict base, global const float *restrict row_biases, struct screen s
#define SLICES_A_ROW (RESIDENT ? RESIDENT : s.padded_columns / 32)
#define QUERY_OF(m) (w.at.first_query + (m) * 8 + WARP_LANE / 4)
#define ROW_OF(m) (s.first_query + min(first + QUERY_OF(m), end - 1))

DEFINE_LOAD(load_a_floats, A, float, VECTOR, FETCH_ALIGNED)
DEFINE_LOAD(load_b_floats, B, float, VECTOR, FETCH_ALIGNED)

/* Holds rows i[m], and adds to sizes[m] this lane's share of the squares of the row and of its
 * rounding error. A value past a half's range makes that infinite. Returns NaN if any value is not
 * finite. */
INLINE REAL hold_queries(SET_PARAMETERS, const ulong *i, struct main_loop *w, float2 *sizes)
{
    const REAL scale = COMMON_SCALE;
    REAL poison = 0;
    UNROLLED (slice, RESIDENT) {
        const uint k = slice * 32 + WARP_LANE % 4 * 8;
        const eight offset = CENTRE(k) * -scale; /* exact, as the scale is a power of two */
        UNROLLED (m, 2 * TILES) {
            eight x = load_eight(SET_ARGUMENTS, i[m], k, WHOLE_SLICES || slice < RESIDENT - 1);
            float8 exact = convert_float8(fma(x, scale, offset)), kept = exact;
            w->held[m][slice] = round_to_halves(&kept);
            UNROLLED (n, 8) {
                const float value = LANE(float, exact, n);
                const float2 both = {value, value - LANE(float, kept, n)};
                sizes[m] = fma(both, both, sizes[m]);
                poison = fma(LANE(REAL, x, n), 0, poison);
            }
        }
    }
    return poison;
}

/* The squared distance between two rows, by the direct formula, shared among four lanes. */
INLINE float measure(global const STORED(A) * a, struct rows a_rows, global const STORED(B) * b,
                     struct rows b_rows, uint columns)
{
    WIDE(float, VECTOR) totals = 0;
    UNROLLED (n, RESIDENT * 8 / VECTOR) {
        const uint k = (n * 4 + WARP_LANE % 4) * VECTOR;
        if (WHOLE_SLICES || n < (RESIDENT - 1) * 8 / VECTOR || k < columns) {
            const WIDE(float, VECTOR)
                x = load_a_floats(a + k * (VECTOR > 1 ? 1 : a_rows.column_stride)),
                y = load_b_floats(b + k * (VECTOR > 1 ? 1 : b_rows.column_stride));
            totals = TAKE(totals, x, y);
        }
    }
    return sum_of_quad(dot(totals, (WIDE(float, VECTOR))1));
}

/* Takes the chunk's queries from `first` to `end`. With MEASURES it gives float32 Euclidean
 * distances too, while the query is still in the cache. One that is near the ends of float32's
 * range is left to judge.cl. It keeps each query's `bounds`, if there are any; and with `moves`,
 * the base is only the rows that have moved. */
kernel GROUP_OF(GROUP) void assign_tensor(ASSIGN_PARAMETERS, BASE_PARAMETERS,
                                          global long *restrict index,
                                          global const STORED(B) *restrict b, struct rows base_rows,
                                          global float *restrict distance,
                                          global const float2 *restrict packed_sizes,
                                          global float2 *restrict bounds,
                                          global const uint *restrict moves)
{
    const int mask = ~0U >> clz(max(s.segment_rows / RUN_ROWS, (uint)RUN) - 1);
    const struct schedule schedule = {end - first, 1, s.segment_rows, SLICES_A_ROW, SLICES_A_ROW};
    DEFINE_MAIN_LOOP(w, base, row_biases, schedule);
    FOR_WORK_TILES (w) {
        ulong i[2 * TILES];
        float2 sizes[2 * TILES] = {0};
        UNROLLED (m, 2 * TILES)
            i[m] = ROW_OF(m);
        if (IS_PACKED)
            main_loop_load(&w, packed + (s.first_query + first - first_packed) / 8 * SLICES_A_ROW *
                                            WARP);
        else
            hold_queries(SET_ARGUMENTS, i, &w, sizes);

        /* Of the four lanes that share a query, lane m answers for query m. */
        float query_biases[2 * TILES], own_bias = 0;
        float2 own_size = 0;
        struct top_two top_twos[2 * TILES];
        UNROLLED (m, 2 * TILES) {
            const float2 size =
                IS_PACKED ? packed_sizes[i[m] - first_packed]
                          : sqrt((float2)(sum_of_quad(sizes[m].x), sum_of_quad(sizes[m].y)));
            query_biases[m] = query_bias(size, (global const uint *)status, columns);
            own_bias = m == WARP_LANE % 4 ? query_biases[m] : own_bias;
            own_size = m == WARP_LANE % 4 ? size : own_size;
            top_two_clear(top_twos + m);
        }
        const float slack =
            score_limit(0, own_size, own_bias, (global const uint *)status, columns, mask + 1);

        main_loop_begin(&w);
#pragma unroll 1
        for (uint done = 0; done < s.segment_rows; done += WIDTH * 8) {
            float4 scores[WIDTH][TILES];
            main_loop_round(&w, query_biases, scores);
            UNROLLED (m, 2 * TILES)
                top_two_add(top_twos + m, scores, m, done, mask);
        }

        struct score_pair own = {0};
        uint own_row = 0;
        float own_total = 0;
        UNROLLED (m, 2 * TILES) {
            struct score_pair all;
            const uint row =
                min(top_two_close(top_twos + m, mask, &all), (uint)base_rows.count - 1);
            const float total = MEASURES
                                    ? measure(a + ROW_OF(m) * rows.row_stride, rows,
                                              b + row * base_rows.row_stride, base_rows, columns)
                                    : 1;
            if (m == WARP_LANE % 4)
                own = all, own_row = row, own_total = total;
        }
        const uint query = first + QUERY_OF(WARP_LANE % 4);
        if (WARP_LANE % 4 >= 2 * TILES || query >= end)
            continue;
        const ulong at = s.first_query + query;
        float limit = as_float(own.best) + slack;
        bool is_clear =
            as_float(own.second) > limit && own_total > 0x1p-100f && own_total < 0x1p100f;
        limit -= own_bias;
        if (FOLLOWS_MOVES && bounds) {
            const float error = 0.52f * slack, best = as_float(own.best) - own_bias;
            struct leader leader = {own_row, best + error, as_float(own.second) - own_bias - error};
            if (moves) {
                const struct leader old = {index[at], bounds[at].x, bounds[at].y};
                leader.row = moves[base_rows.count + own_row];
                leader = leader_of_all(old, moves[old.row], leader, best - error);
            }
            is_clear = leader.lower > leader.upper;
            bounds[at] = (float2)(leader.upper, is_clear ? leader.lower : -INFINITY);
            own_row = leader.row;
            limit = leader.upper + error;
        }
        if (is_clear) {
            index[at] = own_row;
            if (MEASURES)
                distance[at] = finish(own_total);
        } else {
            ambiguous[atomic_inc(status + STATUS_AMBIGUOUS)] =
                (struct ambiguous_query){query, limit};
        }
    }
}

/* Takes the ambiguous queries from `first` to `end`, if there are that many. candidates[query][row
 * / 128][t] has a bit for each of the 32 of those rows that lane t scores. */
kernel GROUP_OF(GROUP) void list_candidates(ASSIGN_PARAMETERS, BASE_PARAMETERS,
                                            global uint *restrict candidates)
{
    const uint count = sub_sat(min(status[STATUS_AMBIGUOUS], end), first),
               words = s.segment_rows / 32;
    const struct schedule schedule = {count, 1, s.segment_rows, SLICES_A_ROW, SLICES_A_ROW};
    DEFINE_MAIN_LOOP(w, base, row_biases, schedule);
    FOR_WORK_TILES (w) {
        ulong i[2 * TILES];
        float limits[2 * TILES];
        float2 unused[2 * TILES] = {0};
        UNROLLED (m, 2 * TILES) {
            const struct ambiguous_query listed = ambiguous[first + min(QUERY_OF(m), count - 1)];
            i[m] = s.first_query + listed.query;
            limits[m] = listed.limit;
        }
        if (IS_PACKED)
            main_loop_load_rows(&w, packed, i[m] - first_packed);
        else if (hold_queries(SET_ARGUMENTS, i, &w, unused) !=
                 0) /* such a query is always ambiguous */
            raise_status(status + STATUS_NOT_FINITE, 1);

        main_loop_begin(&w);
#pragma unroll 1
        for (uint word = 0; word < words; word += 4) {
            uint bits[2 * TILES] = {0};
#pragma unroll 1
            for (uint bit = 0; bit < 32; bit += 2 * WIDTH) {
                float4 scores[WIDTH][TILES];
                main_loop_round(&w, 0, scores);
                UNROLLED (n, WIDTH)
                    UNROLLED (m, 2 * TILES) {
                        if (!(PAIR_OF(scores[n], m).x > limits[m]))
                            bits[m] |= 1U << (bit + 2 * n);
                        if (!(PAIR_OF(scores[n], m).y > limits[m]))
                            bits[m] |= 2U << (bit + 2 * n);
                    }
            }
            UNROLLED (m, 2 * TILES)
                if (QUERY_OF(m) < count)
                    candidates[QUERY_OF(m) * words + word + WARP_LANE % 4] = bits[m];
        }
    }
}
