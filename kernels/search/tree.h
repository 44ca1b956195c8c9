/* A tree of boxes over points that are in order along a curve. docs/search.md gives the method.
 *
 * A block has WIDTH lanes. In a leaf each is a point, and in a higher block each is the box of one
 * block of the level below. `points` is [leaf][COLUMNS][WIDTH] and `boxes` is
 * [block][low, high][COLUMNS][WIDTH], both of B. `lowest` is [block][WIDTH] for all levels: the
 * lowest row in that lane that may be found, or NO_ROW.
 *
 * A box's distance takes the same steps as a point's, and each step is monotonic. So it is a true
 * bound on the rounded distances of the points, with no slack. */
#include "kernels/primitives/points.h"
#include "kernels/search/args.h"

#pragma options WIDTH

typedef WIDE(double, WIDTH) lanes;
typedef WIDE(uint, WIDTH) words;
DEFINE_LOAD(load_lanes, B, double, WIDTH, FETCH_ALIGNED)

#define LANE_NUMBERS CAT(NUMBERS_TO_, WIDTH)
#define NUMBERS_TO_8 ((uint8)(0, 1, 2, 3, 4, 5, 6, 7))
#define NUMBERS_TO_16 ((uint16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15))

#define LESSER(x, y) ((y) < (x) ? (y) : (x)) /* the first, if the second is NaN */
#define GREATER(x, y) ((y) > (x) ? (y) : (x))
#define EITHER(x, y) ((x) | (y))

/* Combines the lanes of a vector of that type. */
#define FOLD(type, combine, vector) CAT(FOLD_, WIDTH)(type, combine, vector)
#define FOLD_16(type, combine, v)                                                                  \
    ({                                                                                             \
        const type##8 eight = combine((v).lo, (v).hi);                                             \
        FOLD_8(type, combine, eight);                                                              \
    })
#define FOLD_8(type, combine, v)                                                                   \
    ({                                                                                             \
        const type##4 four = combine((v).lo, (v).hi);                                              \
        const type##2 two = combine(four.lo, four.hi);                                             \
        combine(two.x, two.y);                                                                     \
    })

/* A bit for each lane in which a comparison of words, or one of doubles, is true. */
#define WORD_BITS(truths) bits_of(WIDE(as_uint, WIDTH)(truths))
#define NARROWED(truths) CONVERT(int, WIDTH)(truths)
INLINE uint bits_of(words truths)
{
#if !GPU && defined(__AVX__) && WIDTH == 16
    return __builtin_ia32_movmskps256(as_float8(truths.lo)) |
           __builtin_ia32_movmskps256(as_float8(truths.hi)) << 8;
#else
    const words bits = truths & (words)1 << LANE_NUMBERS;
    return FOLD(uint, EITHER, bits);
#endif
}

INLINE uint first_bit(uint bits)
{
    return popcount(~bits & (bits - 1));
}

INLINE words load_lowest(global const uint *lowest, ulong block)
{
    return FETCH_ALIGNED(uint, WIDTH, lowest + block * WIDTH);
}

#define LEAF_AT(points, leaf) ((points) + (ulong)(leaf) * (COLUMNS * WIDTH))
#define BOXES_AT(boxes, tree, block)                                                               \
    ((boxes) + (ulong)((block) - (tree).starts[1]) * (2 * COLUMNS * WIDTH))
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

/* A total up to `within` is no further than the distance, and one above `beyond` is further. */
struct edge {
    double within, beyond;
};

INLINE struct edge edge_at(double distance)
{
    const double total = METRIC == EUCLIDEAN ? distance * distance : distance;
    const double slack = METRIC == EUCLIDEAN ? 0x1p-50 : 0;
    if (MAY_LEAVE_RANGE && distance > 0 && total < 0x1p-899)
        return (struct edge){0, 0x1p-898};
    return (struct edge){LESSER(total * (1 - slack), DBL_MAX / 2), total * (1 + slack)};
}
