/* The nearest row of a base that is one segment, on tensor cores. The queries (A) go from memory to
 * registers with no packed copy, and one sweep decides most of them. The rest, the doubts, take a
 * second sweep that lists their candidates for judge.cl. */
#include "kernels/search/bound.h"
#include "kernels/search/frame.h"
#include "kernels/search/tensor.h"

#define ASSIGN_PARAMETERS                                                                          \
    SET_PARAMETERS, global const uint4 *restrict base, global const float *restrict starts,        \
        struct screen s, global struct doubt *restrict doubts
#define QUERY_OF(m) ((uint)get_global_id(0) / 32 * WARP_QUERIES + (m) * 8 + WARP_LANE / 4)

/* Holds rows i[m], and adds to sizes[m] this lane's share of the squares of the row and of its
 * rounding error. A value past a half's range makes that infinite. Returns NaN if any value is not
 * finite. */
INLINE REAL hold_queries(SET_PARAMETERS, const ulong *i, struct sweep *w, float2 *sizes)
{
    const REAL scale = FRAME_SCALE;
    REAL poison = 0;
    UNROLLED (slice, RESIDENT) {
        const uint k = slice * 32 + WARP_LANE % 4 * 8;
        const eight middle = CENTRE(k);
        UNROLLED (m, 2 * TILES) {
            eight x = load_eight(SET_ARGUMENTS, i[m], k, WHOLE_SLICES || slice < RESIDENT - 1);
            float8 exact = convert_float8((x - middle) * scale), kept = exact;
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

kernel GROUP_OF(GROUP) void assign_tensor(ASSIGN_PARAMETERS, global long *restrict index)
{
    if (get_global_id(0) / 32 * WARP_QUERIES >= s.queries)
        return;
    const uint places = s.segment_rows / LANES, mask = ~0U >> clz(places - 1);
    struct sweep w;
    ulong i[2 * TILES];
    float2 sizes[2 * TILES] = {0};
    UNROLLED (m, 2 * TILES)
        i[m] = s.first_query + min((ulong)QUERY_OF(m), s.queries - 1);
    hold_queries(SET_ARGUMENTS, i, &w, sizes);

    /* Of the four lanes that share a query, each answers for every fourth. */
    float slack[(TILES + 1) / 2];
    UNROLLED (own, (TILES + 1) / 2) {
        float2 size = 0;
        UNROLLED (t, own < TILES / 2 ? 4 : 2) {
            const float2 all = {sum_of_quad(sizes[4 * own + t].x),
                                sum_of_quad(sizes[4 * own + t].y)};
            size = t == WARP_LANE % 4 ? all : size;
        }
        slack[own] = score_limit(0, sqrt(size), (global const uint *)facts, columns, mask + 1);
    }

    float4 bests[TILES], seconds[TILES];
    sweep_begin(&w, base, starts);
    sweep_marks(&w, places, mask, bests, seconds);
    UNROLLED (m, 2 * TILES) {
        const float2 pair = PAIR_OF(bests, m), runners = PAIR_OF(seconds, m);
        float best = fmin(pair.x, pair.y);
        float second = fmin(fmax(pair.x, pair.y), fmin(runners.x, runners.y));
        uint group = WARP_LANE % 4 * 2 + (pair.y < pair.x);
        UNROLLED (bit, 2) {
            const float other = warp_xor_float(best, 1 << bit);
            const uint other_group = warp_xor_uint(group, 1 << bit);
            second = fmin(fmin(second, warp_xor_float(second, 1 << bit)), fmax(best, other));
            group = other < best ? other_group : group;
            best = fmin(best, other);
        }
        if (m % 4 != WARP_LANE % 4 || QUERY_OF(m) >= s.queries)
            continue;
        const float limit = best + slack[m / 4];
        if (second > limit)
            index[s.first_query + QUERY_OF(m)] = (as_uint(best) & mask) * LANES + group;
        else
            doubts[atomic_inc(facts + FACT_DOUBTS)] = (struct doubt){QUERY_OF(m), limit};
    }
}

/* candidates[doubt][row / 128][t] has a bit for each of the 32 of those rows that lane t scores. */
kernel GROUP_OF(GROUP) void list_candidates(ASSIGN_PARAMETERS, global uint *restrict candidates)
{
    const uint count = facts[FACT_DOUBTS], words = s.segment_rows / 32;
    if (get_global_id(0) / 32 * WARP_QUERIES >= count)
        return;
    struct sweep w;
    ulong i[2 * TILES];
    float limits[2 * TILES];
    float2 unused[2 * TILES] = {0};
    UNROLLED (m, 2 * TILES) {
        const struct doubt doubt = doubts[min(QUERY_OF(m), count - 1)];
        i[m] = s.first_query + doubt.query;
        limits[m] = doubt.limit;
    }
    if (hold_queries(SET_ARGUMENTS, i, &w, unused) != 0) /* such a query is always a doubt */
        raise_fact(facts + FACT_NOT_FINITE, 1);

    sweep_begin(&w, base, starts);
    for (uint word = WARP_LANE % 4; word < words; word += 4) {
        uint bits[2 * TILES] = {0};
#pragma unroll 1
        for (uint bit = 0; bit < 32; bit += 2 * WIDTH) {
            float4 scores[WIDTH][TILES];
            sweep_round(&w, scores);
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
                candidates[QUERY_OF(m) * words + word] = bits[m];
    }
}
