/* The first pass on a CPU: one work-item reads one part from end to end, 16 lanes at a time.
 *
 * `down` rows are taken as one long row, so that a lane always sees the same column however few
 * columns there are. A tile is up to TILE_VECTORS vectors of such a row; where 16 does not divide
 * the row, its last vector overlaps the one before. */
#define WIDTH 16
#include "kernels/reduce/subgroup.h"

#pragma options TILE_VECTORS

#define ROWS_AT_ONCE 4
#define LANE_NUMBERS (masks)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)
#if SKIP_PADDING
#define IS_FULL(filled) ((filled).x * (filled).y * (filled).z == BRICK_CELLS)
#else
#define IS_FULL(filled) true
#endif

DEFINE_LOAD(load_lanes, IN, VALUE(IN), WIDTH, FETCH_UNALIGNED)
DEFINE_LOAD(load_one, IN, VALUE(IN), 1, FETCH_UNALIGNED)

/* Lanes from `count` on are left as 0. */
INLINE values load(global const STORED(IN) * in, ulong index, int count)
{
    values x = 0;
    LOOK_AHEAD(in + index);
    if (count == WIDTH)
        return load_lanes(in + index);
    for (int lane = 0; lane < count; lane++)
        LANE(value, x, lane) = load_one(in + index + lane);
    return x;
}

kernel GROUP_OF(1) void reduce_lanes(global const STORED(IN) *restrict in, PASS_PARAMETERS)
{
    ulong outer = pass.first_subgroup + get_group_id(0);
    const ulong tile_start = split(&outer, pass.tiles) * TILE_VECTORS * WIDTH;
    const ulong part = split(&outer, pass.parts), first_row = part * pass.part_rows;
    const ulong width = pass.inner * pass.down;
    const ulong start = (outer * pass.length + first_row) * pass.inner;
    const int rows = min(pass.part_rows, pass.length - first_row), long_rows = rows / pass.down;
    const int positions = min(width - tile_start, (ulong)TILE_VECTORS * WIDTH);
    const int vectors = long_rows ? (positions + WIDTH - 1) / WIDTH : 0;
#define VECTOR_START(v) min(tile_start + (v) * WIDTH, width - WIDTH)
#define LOAD(row, v) load(in, start + (row) * width + VECTOR_START(v), WIDTH)

    struct accumulator accumulators[TILE_VECTORS];
    for (int v = 0; v < vectors; v++) {
        const struct accumulator t =
            accumulator_start(SKIP_PADDING ? (values)load_one(in + STARTER(start)) : LOAD(0, v), 0);
        accumulator_keep(&accumulators[v], &t);
    }
    /* A row of one vector is read straight through; otherwise a few rows share an accumulator's
     * trip. */
    const int burst = vectors == 1 ? long_rows : ROWS_AT_ONCE;
    for (int row = 0; row < long_rows; row += burst)
        for (int v = 0; v < vectors; v++) {
            struct accumulator t = {0};
            accumulator_keep(&t, &accumulators[v]);
            int3 filled = 0;
            for (int r = row, end = min(row + burst, long_rows); r < end; r++) {
                const ulong index = start + r * WIDTH; /* under SKIP_PADDING a row is one vector */
                if (r == row || index == STARTER(index))
                    filled = filled_at(&pass, index);
                if (IS_FULL(filled))
                    accumulator_add(&t, LOAD(r, v), r, 0);
                else
                    accumulator_add(&t, LOAD(r, v), r, padding_at(filled, index, LANE_NUMBERS));
            }
            accumulator_keep(&accumulators[v], &t);
        }

    if (pass.down == 1) { /* each lane is a column's whole answer */
        for (int v = 0; v < vectors; v++)
            ONE_BY_ONE (lane, tile_start + v * WIDTH - VECTOR_START(v), WIDTH)
                conclude(summary_of(&accumulators[v], lane, rows, first_row, 1), outer,
                         VECTOR_START(v) + lane, part, PASS_ARGUMENTS);
        return;
    }
    for (int column = 0; column < min((ulong)positions, pass.inner); column++) {
        struct summary s = {0};
        for (int fold = 0; vectors && fold < pass.down; fold++) {
            const int position = column + fold * pass.inner, v = position / WIDTH;
            const int lane = tile_start + position - VECTOR_START(v);
            s = summary_merge(
                s, summary_of(&accumulators[v], lane, long_rows, first_row + fold, pass.down));
        }
        for (int row = long_rows * pass.down; row < rows; row++) { /* too few for a long row */
            const values x = load(in, start + row * pass.inner + column, 1);
            struct accumulator t = accumulator_start(x, 0);
            accumulator_add(&t, x, 0, 0);
            s = summary_merge(s, summary_of(&t, 0, 1, first_row + row, 1));
        }
        conclude(s, outer, tile_start + column, part, PASS_ARGUMENTS);
    }
}
