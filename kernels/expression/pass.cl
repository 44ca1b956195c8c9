/* One pass of an expression over `count` cells, in row-major order over AXES axes. A group takes a
 * tile of TILE cells. daemon/ops/expression/generate.c defines three macros before this text:
 *
 * BEGIN_TILE      reads the numbers, and starts any totals.
 * CELL(is_clear)  works out the cell that is at `at`, and at `z` on the last axis. With HAS_EDGES
 *                 that is simpler for one that is out of reach of the edges.
 * END_TILE        writes the totals. */
#include "kernels/expression/cells.h"

#pragma options AXES BEGIN_TILE CELL COUNTS_LOCALLY END_TILE GROUP HAS_EDGES TILE VECTORISES

#define LAST (AXES - 1)
#define AXIS_NUMBER(which, axis) ((place_t)numbers[(which) + (axis)])

#define ADD(x, y) ((x) + (y))

/* Leaves the first work-item with the group's total. */
#define JOIN_GROUP(type, join, total)                                                              \
    if (GROUP > 1) {                                                                               \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
        shared[id] = as_long(total);                                                               \
        for (uint half_way = GROUP / 2; half_way > 0; half_way /= 2) {                             \
            barrier(CLK_LOCAL_MEM_FENCE);                                                          \
            if (id < half_way)                                                                     \
                shared[id] = as_long(total = join(total, as_##type(shared[id + half_way])));       \
        }                                                                                          \
    }

#define COUNT_IN(target, bin)                                                                      \
    if ((bin) >= 0 && COUNTS_LOCALLY)                                                              \
        GROUP > 1 ? atomic_inc(bins + (bin)) : bins[bin]++;                                        \
    else if ((bin) >= 0)                                                                           \
        add_to_count((global uint *)(target) + 2 * (bin), 1);
#define CLEAR_COUNTS(count)                                                                        \
    for (int bin = id; COUNTS_LOCALLY && bin < (count); bin += GROUP)                              \
        bins[bin] = 0;                                                                             \
    barrier(CLK_LOCAL_MEM_FENCE);
#define WRITE_COUNTS(target, count)                                                                \
    barrier(CLK_LOCAL_MEM_FENCE);                                                                  \
    for (int bin = id; COUNTS_LOCALLY && bin < (count); bin += GROUP)                              \
        add_to_count((global uint *)(target) + 2 * bin, bins[bin]);

INLINE void find_cell(global const ulong *numbers, index_t cell, place_t *at)
{
    UNROLLED (i, LAST)
        at[LAST - i] = split_index(&cell, (struct divisor){numbers[NUMBERS_SIZE + LAST - i],
                                                           numbers[NUMBERS_RECIPROCAL + LAST - i]});
    at[0] = cell;
}

INLINE bool is_clear_before(global const ulong *numbers, const place_t *at, int axes)
{
    bool is_clear = true;
    UNROLLED (a, axes)
        is_clear &= (at[a] >= AXIS_NUMBER(NUMBERS_CLEAR_FROM, a)) &
                    (at[a] < AXIS_NUMBER(NUMBERS_CLEAR_TO, a));
    return is_clear;
}

kernel GROUP_OF(GROUP) void take_pass(
    global const uchar *restrict source0, global const uchar *restrict source1,
    global const uchar *restrict source2, global const uchar *restrict source3,
    global const uchar *restrict source4, global const uchar *restrict source5,
    global const uchar *restrict source6, global const uchar *restrict source7,
    global const uchar *restrict source8, global const uchar *restrict source9,
    global const uchar *restrict source10, global const uchar *restrict source11,
    global const uchar *restrict source12, global const uchar *restrict source13,
    global const uchar *restrict source14, global const uchar *restrict source15,
    global const uchar *restrict source16, global const uchar *restrict source17,
    global const uchar *restrict source18, global const uchar *restrict source19,
    global const uchar *restrict source20, global const uchar *restrict source21,
    global const uchar *restrict source22, global const uchar *restrict source23,
    global uchar *restrict target0, global uchar *restrict target1, global uchar *restrict target2,
    global uchar *restrict target3, global uchar *restrict target4, global uchar *restrict target5,
    global uchar *restrict target6, global uchar *restrict target7, global uchar *restrict target8,
    global uchar *restrict target9, global uchar *restrict target10,
    global uchar *restrict target11, global uchar *restrict target12,
    global uchar *restrict target13, global uchar *restrict target14,
    global uchar *restrict target15, global const ulong *restrict numbers, ulong count,
    ulong first_tile)
{
    local long shared[GROUP];
    local uint bins[COUNTS_LOCALLY ? LOCAL_BINS : 1];
    const uint id = get_local_id(0);
    const ulong tile = first_tile + get_group_id(0);
    const index_t stop = min((tile + 1) * TILE, count);
    place_t at[AXES];
    BEGIN_TILE
#if VECTORISES
    find_cell(numbers, tile * TILE, at);
    for (index_t cell = tile * TILE; cell < stop;) {
        const place_t from = at[LAST],
                      to = min(AXIS_NUMBER(NUMBERS_SIZE, LAST), (place_t)(from + (stop - cell)));
        const place_t low = is_clear_before(numbers, at, LAST)
                                ? clamp(AXIS_NUMBER(NUMBERS_CLEAR_FROM, LAST), from, to)
                                : to;
        const place_t high = clamp(AXIS_NUMBER(NUMBERS_CLEAR_TO, LAST), low, to);
#if VECTORISES > 1
#pragma clang loop vectorize(assume_safety) vectorize_width(VECTORISES)                            \
    vectorize_predicate(enable) interleave_count(1)
#endif
        for (place_t z = low; z < high; z++) {
            CELL(true)
        }
        for (place_t z = from == low ? high : from; HAS_EDGES && z < to;
             z = z + 1 == low ? high : z + 1) {
            CELL(false)
        }
        cell += to - from;
        at[LAST] = 0;
        bool carries = true;
        UNROLLED (i, LAST) {
            at[LAST - 1 - i] += carries;
            carries = at[LAST - 1 - i] == AXIS_NUMBER(NUMBERS_SIZE, LAST - 1 - i);
            at[LAST - 1 - i] = carries ? 0 : at[LAST - 1 - i];
        }
    }
#else
#pragma unroll HAS_EDGES ? 1 : 4
    for (index_t cell = tile * TILE + id; cell < stop; cell += GROUP) {
        find_cell(numbers, cell, at);
        const place_t z = at[LAST];
        if (!HAS_EDGES || is_clear_before(numbers, at, AXES)) {
            CELL(true)
        } else {
            CELL(false)
        }
    }
#endif
    END_TILE
}
