/* Keys by which points are sorted along a Hilbert curve. The list is cut into runs, each with a
 * curve of its own: a pair's `query` is the place where its run begins. A work-item takes EACH
 * places, and makes LANES keys at once. */
#include "kernels/primitives/elementwise.h"
#include "kernels/primitives/pair.h"
#include "kernels/primitives/points.h"

#pragma options LANES

#define BITS (COLUMNS < 3 ? 30 : 62 / COLUMNS) /* of each coordinate */
#define CROWD 32                               /* points in one cell of the curve */

typedef WIDE(uint, LANES) cells;
typedef WIDE(ulong, LANES) keys;

/* One run of all `count` rows from `first_row` on. */
kernel void begin_run(ulong first_row, ulong count, ulong first, ulong end,
                      global struct pair *restrict pairs, global ulong *restrict offsets)
{
    FOR_MINE (at) {
        pairs[at] = (struct pair){F64(0), 0, first_row + at};
        if (at == 0)
            offsets[0] = 0, offsets[1] = count;
    }
}

/* Half the way from the first point of the run, which cannot overflow. */
INLINE struct point offset_in_run(POINT_PARAMETERS, global const struct pair *pairs, ulong at)
{
    struct point p = load_point(POINT_ARGUMENTS, pairs[at].row);
    const struct point anchor = load_point(POINT_ARGUMENTS, pairs[pairs[at].query].row);
    UNROLLED (c, COLUMNS)
        p.at[c] = f64_sub(f64_mul(p.at[c], F64(0.5f)), f64_mul(anchor.at[c], F64(0.5f)));
    return p;
}

/* extents[run] becomes the high word of its largest offset. */
kernel void measure_runs(POINT_PARAMETERS, global const struct pair *restrict pairs, ulong first,
                         ulong end, global uint *extents)
{
    uint extent = 0;
    FOR_MINE (at) {
        const struct point p = offset_in_run(POINT_ARGUMENTS, pairs, at);
        UNROLLED (c, COLUMNS)
            extent = max(extent, (uint)(f64_bits(f64_abs(p.at[c])) >> 32));
        const uint run = pairs[at].query;
        if (at + 1 < stop && pairs[at + 1].query == run)
            continue;
        if (!GPU || extent > extents[run])
            atomic_max(extents + run, extent);
        extent = 0;
    }
}

/* Skilling's method: from the top bit down, reflect or exchange the lower bits; then interleave
 * them, and undo the Gray code. */
INLINE keys hilbert_keys(cells *x)
{
    keys key = 0;
    for (int bit = BITS - 1; bit >= 0; bit--) {
        const uint lower = (1U << bit) - 1;
        cells digit = 0;
        UNROLLED (c, COLUMNS) {
            const cells is_set = x[c] >> bit & 1;
            const cells exchanged = (x[0] ^ x[c]) & lower & (is_set - 1);
            x[0] ^= (lower & -is_set) | exchanged;
            x[c] ^= exchanged;
            digit = digit << 1 | is_set;
        }
        key = key << COLUMNS | CONVERT(ulong, LANES)(digit);
    }
    UNROLLED (step, 6)
        key ^= key >> (1 << step);
    return key;
}

/* The run's first point lies a third of the way across, which is no cell's edge. A key is the bits
 * of a normal double, so that it sorts as one. */
kernel void key_runs(POINT_PARAMETERS, global const uint *restrict extents, ulong first, ulong end,
                     global struct pair *pairs)
{
    FOR_MINE_BY (at, LANES) {
        cells x[COLUMNS];
        for (int lane = 0; lane < LANES; lane++) {
            const ulong place = min(at + lane, stop - 1);
            const struct point p = offset_in_run(POINT_ARGUMENTS, pairs, place);
            const float64 extent = f64_of_bits((ulong)extents[pairs[place].query] << 32 | UINT_MAX);
            UNROLLED (c, COLUMNS)
                LANE(uint, x[c], lane) = f64_to_long(
                    f64_mul(f64_add(f64_div(p.at[c], extent), F64(1)), F64((1 << BITS) / 3)));
        }
        const keys key = hilbert_keys(x) + (1UL << 52);
        for (int lane = 0; lane < LANES && at + lane < stop; lane++)
            pairs[at + lane].key = f64_of_bits(LANE(ulong, key, lane));
    }
}

INLINE bool share_a_cell(struct pair x, struct pair y)
{
    return f64_equal(x.key, y.key) && x.query == y.query;
}

/* Writes the order so far, and sets *is_crowded if a cell has many points that are not all one. */
kernel void read_order(POINT_PARAMETERS, global const struct pair *restrict pairs, ulong count,
                       ulong first, ulong end, ulong first_place, global uint *restrict order,
                       global uint *is_crowded)
{
    bool differ = false;
    FOR_MINE (at) {
        order[first_place + at] = pairs[at].row;
        if (at + CROWD >= count || !share_a_cell(pairs[at], pairs[at + CROWD]))
            continue;
        const struct point p = load_point(POINT_ARGUMENTS, pairs[at].row);
        const struct point next = load_point(POINT_ARGUMENTS, pairs[at + 1].row);
        const struct point last = load_point(POINT_ARGUMENTS, pairs[at + CROWD].row);
        UNROLLED (c, COLUMNS)
            differ |= !f64_equal(p.at[c], next.at[c]) || !f64_equal(p.at[c], last.at[c]);
    }
    if (differ)
        atomic_or(is_crowded, 1);
}

/* Makes a run of each cell, and raises *longest to its length. */
kernel void split_runs(global const struct pair *restrict pairs, ulong count, ulong first,
                       ulong end, global struct pair *restrict split,
                       global ulong *restrict offsets, global uint *longest)
{
    ulong start = 0;
    uint most = 0;
    bool knows_start = false;
    FOR_MINE (at) {
        const struct pair mine = pairs[at];
        if (at == 0 || !share_a_cell(mine, pairs[at - 1])) {
            start = at;
        } else if (!knows_start) {
            start = mine.query;
            for (ulong high = at - 1; start < high;) {
                const ulong middle = (start + high) / 2;
                if (share_a_cell(mine, pairs[middle]))
                    high = middle;
                else
                    start = middle + 1;
            }
        }
        knows_start = true;
        split[at] = (struct pair){F64(0), start, mine.row};
        if (at + 1 < count && share_a_cell(mine, pairs[at + 1]))
            continue;
        /* A run's end is also where the next begins, which covers a run of one. */
        offsets[start + 1] = offsets[at + 1] = at + 1;
        most = max(most, (uint)(at + 1 - start));
    }
    if (most > 1)
        atomic_max(longest, most);
}
