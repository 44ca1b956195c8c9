/* Fills a tree's levels from the bottom up, once the first part of `lowest` has the rows in order.
 * A work-item takes EACH lanes of a level. Spare lanes repeat the last one, so they widen no box.
 */
#include "kernels/primitives/elementwise.h"
#include "kernels/search/tree.h"

kernel void fill_leaves(POINT_PARAMETERS, ulong first, ulong end, global uint *lowest,
                        global STORED(B) *restrict points)
{
    FOR_MINE (at) {
        const struct point p = load_point(POINT_ARGUMENTS, lowest[min(at, rows.count - 1)]);
        UNROLLED (c, COLUMNS)
            LEAF_AT(points, at / WIDTH)[c * WIDTH + at % WIDTH] = F64_AS(B, p.at[c]);
        if (at >= rows.count)
            lowest[at] = NO_ROW;
    }
}

/* `visible` has a byte for each row from `first_visible` on. */
kernel void hide_points(global const uint *restrict lowest, global const uchar *restrict visible,
                        ulong first_visible, ulong first, ulong end, global uint *restrict shown)
{
    FOR_MINE (at)
        shown[at] =
            lowest[at] != NO_ROW && visible[first_visible + lowest[at]] ? lowest[at] : NO_ROW;
}

INLINE STORED(B) extreme_of(global const STORED(B) * values, bool is_highest)
{
    float64 best = load_b(values);
    UNROLLED (lane, WIDTH) {
        const float64 x = load_b(values + lane);
        best = f64_less(is_highest ? best : x, is_highest ? x : best) ? x : best;
    }
    return F64_AS(B, best);
}

/* With no `boxes`, it fills `lowest` alone. */
kernel void fill_level(global const STORED(B) * points, struct tree tree, uint level, ulong first,
                       ulong end, global uint *lowest, global STORED(B) * boxes)
{
    const uint below = tree.starts[level - 1], start = tree.starts[level];
    FOR_MINE (at) {
        const uint child = min(below + (uint)at, start - 1);
        const words rows = load_lowest(lowest, child);
        lowest[(ulong)start * WIDTH + at] = child == below + at ? FOLD(uint, LESSER, rows) : NO_ROW;
        if (!boxes)
            continue;
        global const STORED(B) *from =
            level == 1 ? LEAF_AT(points, child) : BOXES_AT(boxes, tree, child);
        global STORED(B) *to = BOXES_AT(boxes, tree, start + at / WIDTH) + at % WIDTH;
        UNROLLED (c, COLUMNS) {
            to[c * WIDTH] = extreme_of(from + c * WIDTH, false);
            to[(COLUMNS + c) * WIDTH] =
                extreme_of(from + (level == 1 ? c : COLUMNS + c) * WIDTH, true);
        }
    }
}
