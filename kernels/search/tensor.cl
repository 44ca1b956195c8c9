/* The screen on tensor cores: a warp takes its packed queries through one segment. */
#include "kernels/search/tensor.h"

kernel GROUP_OF(GROUP) void screen_tensor(global const uint4 *restrict queries,
                                          global const uint4 *restrict base,
                                          global const float *restrict starts,
                                          global float *restrict marks, struct screen s)
{
    const uint warp = get_global_id(0) / 32;
    const uint warps_across = (s.queries + WARP_QUERIES - 1) / WARP_QUERIES;
    const uint segment = warp / warps_across, first = warp % warps_across * WARP_QUERIES;
    if (segment >= s.segment_count)
        return;
    const uint places = s.segment_rows / LANES;
    struct sweep w;
    w.slices = RESIDENT ? RESIDENT : s.padded_columns / 32;
    w.queries = queries + (s.first_query + first) / 8 * w.slices * 32 + WARP_LANE;
    UNROLLED (m, 2 * TILES)
        UNROLLED (slice, RESIDENT)
            w.held[m][slice] = PACKED(w.queries, RESIDENT, m, slice);
    sweep_begin(&w, base + (ulong)segment * places * w.slices * 32,
                starts + (ulong)segment * s.segment_rows);
    float4 best[TILES], second[TILES];
    sweep_marks(&w, places, places - 1, best, second);

    UNROLLED (m, 2 * TILES) {
        const ulong query = first + m * 8 + WARP_LANE / 4;
        global float2 *mark =
            (global float2 *)marks + (query * s.segments + s.first_segment + segment) * LANES;
        if (query < s.queries) {
            mark[WARP_LANE % 4] = PAIR_OF(best, m);
            mark[LANES / 2 + WARP_LANE % 4] = PAIR_OF(second, m);
        }
    }
}
