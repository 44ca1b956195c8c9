/* The table from products of halves (see split_rows.cl) on an H100's tensor cores. docs/search.md
 * derives its error. A cell that has cancelled too far to keep the promised digits is listed, and
 * then worked out directly. */
#include "kernels/distance/args.h"
#include "kernels/primitives/main_loop_warpgroups.h"
#include "kernels/primitives/metric.h"

#define SETTLE_SUBGROUP 8
#define MOST_WAITING 255

/* A warp transposes its scores 16 x 32 at a time, so that it writes runs of a row of any alignment.
 */
struct staging {
    float2 cells[16][20]; /* the spare width keeps rows out of each other's banks */
    float2 sizes[16];
    /* Listed cells gather here, since all warps would otherwise queue for the list's one count. */
    uint2 waiting[MOST_WAITING + 16 * WARP];
    uint count;
};
ASSERT_SIZE(staging, STAGING_BYTES);

INLINE void list_cells(local struct staging *staging, struct split s, global uint *listed,
                       global uint2 *restrict list)
{
    const uint count = staging->count;
    uint first = WARP_LANE == 0 && count ? atomic_add(listed, count) : 0;
    first = warp_first(first);
    for (uint n = WARP_LANE; n < count && first + n < s.most_listed; n += WARP)
        list[first + n] = staging->waiting[n];
    warp_meet();
    staging->count = 0;
}

/* NaN for a cell that must be worked out directly. */
INLINE float cell_of(float product, float2 x, float2 y, float least_share)
{
    if (IS_PRODUCT)
        return finish(product * y.y * x.y);
    const float squares = x.x + y.x, total = fma(product * y.y, -2 * x.y, squares);
    return total >= squares * least_share ? finish(total) : NAN;
}

/* An `if` would become a branch round each cell's arithmetic, and none of them would overlap. */
INLINE void store_if(bool wanted, global float *to, float cell)
{
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %0, 0; @p st.global.f32 [%1], %2; }"
                 :
                 : "r"((uint)wanted), "l"(to), "f"(cell));
}

kernel GROUP_OF(GROUP) void distance_split(global const uint4 *restrict points,
                                           global const float2 *restrict point_sizes,
                                           global const uint4 *restrict centroids,
                                           global const float2 *restrict centroid_sizes,
                                           global float *restrict out, struct table t,
                                           struct split s, global uint *listed,
                                           global uint2 *restrict list)
{
    local struct staging stagings[GROUP / WARP];
    local struct staging *staging = stagings + warp_number();
    const uint slices = RESIDENT ? SLICES : s.slices;
    const struct schedule schedule = {t.end - t.first, s.segments, s.segment_rows, 3 * slices,
                                      2 * slices};
    staging->count = 0;
    DEFINE_MAIN_LOOP(w, centroids, 0, schedule);
    FOR_WORK_TILES (w) {
        const int rows = clamp((int)(schedule.queries - w.at.first_query), 0, 16);
        main_loop_load(&w, points);
        if (WARP_LANE < 16)
            staging->sizes[WARP_LANE] = point_sizes[w.at.first_query + WARP_LANE];
        main_loop_begin(&w);
#pragma unroll 1
        for (uint done = 0; done < s.segment_rows; done += TILE_ROWS) {
            const uint first = w.at.segment * s.segment_rows + done + WARP_LANE;
            float2 sizes[4];
            UNROLLED (part, 4)
                sizes[part] = centroid_sizes[first + part * WARP];
            float4 products[WIDTH][TILES];
            main_loop_round(&w, 0, products);

            UNROLLED (part, 4) {
                warp_meet();
                if (staging->count > MOST_WAITING)
                    list_cells(staging, s, listed, list);
                UNROLLED (n, 4)
                    UNROLLED (m, 2)
                        staging->cells[m * 8 + WARP_LANE / 4][n * 4 + WARP_LANE % 4] =
                            PAIR_OF(products[part * 4 + n], m);
                warp_meet();
                const ulong j = s.first_centroid + first + part * WARP;
                const int wanted = j < t.b.count ? rows : 0;
                global float *to = out + (t.first + w.at.first_query) * t.b.count + j;
                uint cancelled = 0;
                UNROLLED (row, 16) {
                    const float cell = cell_of(((local float *)staging->cells[row])[WARP_LANE],
                                               staging->sizes[row], sizes[part], s.least_share);
                    store_if(row < wanted, to, cell);
                    to += t.b.count;
                    cancelled |= cell != cell ? 1U << row : 0;
                }
                cancelled &= (1U << wanted) - 1;
                for (; cancelled; cancelled &= cancelled - 1)
                    staging->waiting[atomic_inc(&staging->count)] =
                        (uint2)(w.at.first_query + 31 - clz(cancelled & -cancelled), j);
            }
        }
    }
    warp_meet();
    list_cells(staging, s, listed, list);
}

kernel GROUP_OF(256) void settle_cells(TABLE_PARAMETERS, uint count,
                                       global const uint2 *restrict list)
{
    const uint2 cell = list[min((uint)get_global_id(0) / SETTLE_SUBGROUP, count - 1)];
    const ulong i = t.first + cell.x, j = cell.y;
    float total = 0;
#pragma unroll 8
    for (uint k = WARP_LANE % SETTLE_SUBGROUP; k < t.columns; k += SETTLE_SUBGROUP)
        total = TAKE(total, A_AT(i, k), B_AT(j, k));
    for (uint apart = 1; apart < SETTLE_SUBGROUP; apart *= 2)
        total += warp_xor_float(total, apart);
    CELL(i, j) = finish(total);
}
