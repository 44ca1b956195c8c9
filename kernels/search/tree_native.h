/* The arithmetic of tree.h, on a device that has float64. */

DEFINE_LOAD(load_lanes, B, double, WIDTH, FETCH_ALIGNED)
#define LOWS(boxes, c) load_lanes((boxes) + (c) * WIDTH)
#define HIGHS(boxes, c) load_lanes((boxes) + (COLUMNS + (c)) * WIDTH)

/* The total of TAKE, from how far apart two places are in each column. It is 0 only if they are
 * the same, even where squares underflow. */
INLINE lanes total_of(const lanes *apart)
{
    lanes total = 0, most = 0;
    UNROLLED (c, COLUMNS) {
        total = METRIC == CHEBYSHEV ? GREATER(total, apart[c]) : TAKE(total, apart[c], 0);
        most = GREATER(most, apart[c]);
    }
    return MAY_LEAVE_RANGE ? (most > 0 ? GREATER(total, (lanes)DBL_MIN) : total) : total;
}

/* Straight across, or else by way of the box's sides, for which `other` is taken from one. */
#define SHORTER_WAY(across, other, c)                                                              \
    (IS_PERIODIC ? LESSER(across, SIDE(period, c) - (other)) : (across))

INLINE lanes leaf_totals(global const STORED(B) * leaf, struct period period, struct point q)
{
    lanes apart[COLUMNS];
    UNROLLED (c, COLUMNS) {
        const lanes across = fabs(load_lanes(leaf + c * WIDTH) - q.at[c]);
        apart[c] = SHORTER_WAY(across, across, c);
    }
    return total_of(apart);
}

/* The same for one point of a leaf. */
INLINE double point_total(global const STORED(B) * lane, struct period period, struct point q)
{
    lanes apart[COLUMNS];
    UNROLLED (c, COLUMNS) {
        const double across = fabs(load_b(lane + c * WIDTH) - q.at[c]);
        apart[c] = SHORTER_WAY(across, across, c);
    }
    return total_of(apart).x;
}

/* The least total that a point in each box can have, or the greatest. */
INLINE lanes box_totals(global const STORED(B) * boxes, struct period period, struct point q,
                        bool is_greatest)
{
    lanes apart[COLUMNS];
    UNROLLED (c, COLUMNS) {
        const lanes below = LOWS(boxes, c) - q.at[c], above = q.at[c] - HIGHS(boxes, c);
        const lanes outside = GREATER(below, above), gap = GREATER((lanes)0, outside);
        const lanes span = -LESSER(below, above);
        apart[c] = is_greatest ? SHORTER_WAY(span, gap, c) : SHORTER_WAY(gap, span, c);
    }
    return total_of(apart);
}

/* For a total that left float64's range: scales by a power of two, as exact.h does. */
static double rescaled_lane(global const STORED(B) * lane, struct period period, struct point q)
{
    double apart[COLUMNS], most = 0, total = 0;
    UNROLLED (c, COLUMNS) {
        const double across = fabs(load_b(lane + c * WIDTH) - q.at[c]);
        apart[c] = SHORTER_WAY(across, across, c);
        most = GREATER(most, apart[c]);
    }
    const int power = clamp(ilogb(most), -1022, 1022);
    UNROLLED (c, COLUMNS)
        total = TAKE(total, ldexp(apart[c], -power), 0);
    return fmax(ldexp(finish(total), METRIC == EUCLIDEAN ? power : 2 * power), TOO_SMALL);
}

INLINE double lane_distance(double total, global const STORED(B) * lane, struct period period,
                            struct point q)
{
    return MAY_LEAVE_RANGE && total > 0 && !IS_IN_RANGE(total) ? rescaled_lane(lane, period, q)
                                                               : finish(total);
}

INLINE struct edge edge_at(double distance)
{
    const double total = METRIC == EUCLIDEAN ? distance * distance : distance;
    const double slack = METRIC == EUCLIDEAN ? 0x1p-50 : 0;
    if (MAY_LEAVE_RANGE && distance > 0 && total < 0x1p-899)
        return (struct edge){0, 0x1p-898};
    return (struct edge){LESSER(total * (1 - slack), DBL_MAX / 2), total * (1 + slack)};
}

/* The least distance that has that total. */
#define LEAST_DISTANCE(total) (MAY_LEAVE_RANGE && !IS_IN_RANGE(total) ? 0 : finish(total))

INLINE double diagonal_total(global const STORED(B) * box)
{
    lanes sides[COLUMNS];
    UNROLLED (c, COLUMNS)
        sides[c] = load_b(box + (COLUMNS + c) * WIDTH) - load_b(box + c * WIDTH);
    return total_of(sides).x;
}
