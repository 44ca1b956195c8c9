/* The table from products of halves (see split_rows.cl) on an H100's tensor cores. docs/search.md
 * derives its error. A cell that has cancelled too far to keep the promised digits is listed, and
 * then worked out directly. */
#include "kernels/distance/metric.h"
#include "kernels/tensor/sweep.h"

#define SETTLE_TEAM 8
#define MOST_WAITING 255

/* The host's half is in daemon/ops/distance_split.c. Rows t.first to t.end of A meet these of B. */
struct split {
    ulong first_centroid;
    uint segments, segment_rows, slices;
    uint most_listed;
    float least_share; /* of the two squares, that a cell must keep */
};

/* A warp turns its scores 16 x 32 at a time, so that it writes runs of a row of any alignment. */
struct tray {
    float2 cells[16][20]; /* the spare width keeps rows out of each other's banks */
    float2 sizes[16];
    /* Listed cells gather here, since all warps would otherwise queue for the list's one count. */
    uint2 waiting[MOST_WAITING + 16 * WARP];
    uint count;
};

INLINE void list_cells(local struct tray *tray, struct split s, global uint *listed,
                       global uint2 *restrict list)
{
    const uint count = tray->count;
    uint first = WARP_LANE == 0 && count ? atomic_add(listed, count) : 0;
    first = warp_first(first);
    for (uint n = WARP_LANE; n < count && first + n < s.most_listed; n += WARP)
        list[first + n] = tray->waiting[n];
    warp_meet();
    tray->count = 0;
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
    local struct tray trays[GROUP / WARP];
    local struct tray *tray = trays + warp_number();
    const uint slices = RESIDENT ? SLICES : s.slices;
    const struct tour tour = {t.end - t.first, s.segments, s.segment_rows, 3 * slices, 2 * slices};
    tray->count = 0;
    DEFINE_SWEEP(w, centroids, 0, tour);
    FOR_STOPS (w) {
        const int rows = clamp((int)(tour.queries - w.at.first_query), 0, 16);
        sweep_load(&w, points);
        if (WARP_LANE < 16)
            tray->sizes[WARP_LANE] = point_sizes[w.at.first_query + WARP_LANE];
        sweep_begin(&w);
#pragma unroll 1
        for (uint done = 0; done < s.segment_rows; done += TILE_ROWS) {
            const uint first = w.at.segment * s.segment_rows + done + WARP_LANE;
            float2 sizes[4];
            UNROLLED (part, 4)
                sizes[part] = centroid_sizes[first + part * WARP];
            float4 products[WIDTH][TILES];
            sweep_round(&w, 0, products);

            UNROLLED (part, 4) {
                warp_meet();
                if (tray->count > MOST_WAITING)
                    list_cells(tray, s, listed, list);
                UNROLLED (n, 4)
                    UNROLLED (m, 2)
                        tray->cells[m * 8 + WARP_LANE / 4][n * 4 + WARP_LANE % 4] =
                            PAIR_OF(products[part * 4 + n], m);
                warp_meet();
                const ulong j = s.first_centroid + first + part * WARP;
                const int wanted = j < t.b.count ? rows : 0;
                global float *to = out + (t.first + w.at.first_query) * t.b.count + j;
                uint cancelled = 0;
                UNROLLED (row, 16) {
                    const float cell = cell_of(((local float *)tray->cells[row])[WARP_LANE],
                                               tray->sizes[row], sizes[part], s.least_share);
                    store_if(row < wanted, to, cell);
                    to += t.b.count;
                    cancelled |= cell != cell ? 1U << row : 0;
                }
                cancelled &= (1U << wanted) - 1;
                for (; cancelled; cancelled &= cancelled - 1)
                    tray->waiting[atomic_inc(&tray->count)] =
                        (uint2)(w.at.first_query + 31 - clz(cancelled & -cancelled), j);
            }
        }
    }
    warp_meet();
    list_cells(tray, s, listed, list);
}

kernel GROUP_OF(256) void settle_cells(TABLE_PARAMETERS, uint count,
                                       global const uint2 *restrict list)
{
    const uint2 cell = list[min((uint)get_global_id(0) / SETTLE_TEAM, count - 1)];
    const ulong i = t.first + cell.x, j = cell.y;
    float total = 0;
#pragma unroll 8
    for (uint k = WARP_LANE % SETTLE_TEAM; k < t.columns; k += SETTLE_TEAM)
        total = TAKE(total, A_AT(i, k), B_AT(j, k));
    for (uint apart = 1; apart < SETTLE_TEAM; apart *= 2)
        total += warp_xor_float(total, apart);
    CELL(i, j) = finish(total);
}
