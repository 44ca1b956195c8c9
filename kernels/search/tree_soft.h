/* The same steps as in tree_native.h, a lane at a time, on a device with no float64. The points
 * were floats, so only a very small period could take a total out of the range. */

INLINE float64 shorter_way(float64 across, float64 other, struct period period, int c)
{
    const float64 round = f64_sub(SIDE(period, c), other);
    return IS_PERIODIC && f64_less(round, across) ? round : across;
}

/* A point is a box whose `high` is its `low`. */
static long total_between(global const STORED(B) * low, global const STORED(B) * high,
                          struct period period, struct point q, bool is_greatest)
{
    float64 total = F64(0);
    for (int c = 0; c < COLUMNS; c++) {
        const float64 below = f64_sub(load_b(low + c * WIDTH), q.at[c]);
        const float64 above = f64_sub(q.at[c], load_b(high + c * WIDTH));
        const bool is_below = f64_less(above, below);
        const float64 outside = is_below ? below : above, span = f64_neg(is_below ? above : below);
        const float64 gap = f64_less(F64(0), outside) ? outside : F64(0);
        total = take_64(total,
                        shorter_way(is_greatest ? span : gap, is_greatest ? gap : span, period, c),
                        F64(0));
    }
    return TO_SIZE(total);
}

static lanes totals_between(global const STORED(B) * low, global const STORED(B) * high,
                            struct period period, struct point q, bool is_greatest)
{
    long totals[WIDTH];
    for (int lane = 0; lane < WIDTH; lane++)
        totals[lane] = total_between(low + lane, high + lane, period, q, is_greatest);
    return WIDE(vload, WIDTH)(0, totals);
}

#define point_total(lane, period, q) total_between(lane, lane, period, q, false)
#define leaf_totals(leaf, period, q) totals_between(leaf, leaf, period, q, false)
#define box_totals(boxes, period, q, is_greatest)                                                  \
    totals_between(boxes, (boxes) + COLUMNS * WIDTH, period, q, is_greatest)
#define LEAST_DISTANCE(total) TO_SIZE(finish(FROM_SIZE(total)))
#define lane_distance(total, lane, period, q) LEAST_DISTANCE(total)

/* The slack is in units of the last place. */
INLINE struct edge edge_at(long distance)
{
    if (METRIC != EUCLIDEAN)
        return (struct edge){distance, distance};
    const long total = TO_SIZE(f64_mul(FROM_SIZE(distance), FROM_SIZE(distance)));
    return (struct edge){max(total - 8, 0L), total ? total + 8 : 0};
}

INLINE long diagonal_total(global const STORED(B) * box)
{
    float64 total = F64(0);
    for (int c = 0; c < COLUMNS; c++)
        total = take_64(total, load_b(box + (COLUMNS + c) * WIDTH), load_b(box + c * WIDTH));
    return TO_SIZE(total);
}
