/* A pass on a GPU. A work-item takes ROUNDS blocks of cells in turn, each of which is LANES along
 * the last axis, and PLANES along the third from last. With ACROSS, a group's blocks lie that many
 * to a row, and each round is in the next planes. Otherwise a tile is in row-major order.
 *
 * ONE_SIDED_AXES has a bit for each axis near whose ends cells must be done again by themselves. */
#include "kernels/expression/pass.h"

#pragma options ACROSS ONE_SIDED_AXES ROUNDS

#define PLANE_AXIS (LAST < 2 ? 0 : LAST - 2)
#define ROW_AXIS (LAST < 1 ? 0 : LAST - 1)

/* Sets `at` to the block's first cell. False if there is no such block. */
INLINE bool find_block(global const ulong *numbers, const struct pass_tiles *t, index_t tile,
                       uint round, place_t *at)
{
    const uint id = get_local_id(0);
#if ACROSS
    at[LAST] = (split_index(&tile, t->along[2]) * ACROSS + id % ACROSS) * LANES;
    at[ROW_AXIS] = split_index(&tile, t->along[1]) * (GROUP / ACROSS) + id / ACROSS;
    if (AXES > 2)
        at[PLANE_AXIS] = (split_index(&tile, t->along[0]) * ROUNDS + round) * PLANES;
    for (int a = AXES - 4; a >= 0; a--)
        at[a] = split_index(
            &tile, (struct divisor){numbers[NUMBERS_SIZE + a], numbers[NUMBERS_RECIPROCAL + a]});
    return at[LAST] < AXIS_NUMBER(NUMBERS_SIZE, LAST) &&
           at[ROW_AXIS] < AXIS_NUMBER(NUMBERS_SIZE, ROW_AXIS) &&
           at[PLANE_AXIS] < AXIS_NUMBER(NUMBERS_SIZE, PLANE_AXIS);
#else
    const index_t cell = ((tile * ROUNDS + round) * GROUP + id) * LANES;
    find_cell(numbers, cell, at);
    return cell < (index_t)t->count;
#endif
}

/* Returns whether the block's code is right for that cell. */
INLINE bool move_to(global const ulong *numbers, const place_t *first, int plane, int lane,
                    place_t *at)
{
    UNROLLED (a, AXES)
        at[a] = first[a];
    at[PLANE_AXIS] += plane;
    at[LAST] += lane;
    return is_clear_on(ONE_SIDED_AXES, numbers, at);
}

kernel GROUP_OF(GROUP) void take_blocks(PASS_PARAMETERS)
{
    DECLARE_LOCALS
    const uint id = get_local_id(0);
    const ulong turn = first_tile + get_group_id(0),
                tile = t.reversed_tiles ? t.reversed_tiles - 1 - turn : turn;
    const bool is_clear = false;
    place_t first[AXES], at[AXES];
    BEGIN_TILE
#pragma unroll 1
    for (uint round = 0; round < ROUNDS && find_block(numbers, &t, tile, round, first); round++) {
        bool is_whole = true;
        UNROLLED (plane, PLANES)
            UNROLLED (lane, LANES) {
                const bool is_counted = move_to(numbers, first, plane, lane, at), in_block = true;
                const place_t z = at[LAST];
                is_whole &= is_counted;
                CELL
            }
#if ONE_SIDED_AXES
#if PTX /* the stores below replace some of those above */
        asm volatile("" : : : "memory");
#endif
#pragma unroll 1
        for (int cell = 0; !is_whole && cell < PLANES * LANES; cell++) {
            const int plane = 0, lane = 0;
            const bool is_counted = true, in_block = false;
            if (move_to(numbers, first, cell / LANES, cell % LANES, at))
                continue;
            const place_t z = at[LAST];
            CELL
        }
#endif
    }
    END_TILE
}
