/* One pass of an expression over `count` cells on AXES axes. A group takes a tile of them.
 * daemon/ops/expression/generate.c defines three macros before this text:
 *
 * BEGIN_TILE  reads the numbers, and starts any totals.
 * CELL        works out the cell that is at `at`, and at `z` on the last axis. It adds to totals
 *             only if `is_counted`. One that `is_clear` is out of reach of the edges. One that is
 *             `in_block` is at that `plane` and `lane` of a block of PLANES by LANES, which share
 *             their loads and stores; it is wrong where a derivative is one-sided.
 * END_TILE    writes the totals. */
#include "kernels/expression/cells.h"

#pragma options AXES BEGIN_TILE CELL COUNTS_LOCALLY END_TILE GROUP LANES PLANES

#define LAST (AXES - 1)
#define AXIS_NUMBER(which, axis) ((place_t)numbers[(which) + (axis)])

#define ADD(x, y) ((x) + (y))
#define as_float64 f64_of_bits
#define bits_of_float64 f64_bits
#define bits_of_long as_long

/* Leaves the first work-item with the group's total. */
#define JOIN_GROUP(type, join, total)                                                              \
    if (GROUP > 1) {                                                                               \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
        shared[id] = bits_of_##type(total);                                                        \
        for (uint half_way = GROUP / 2; half_way > 0; half_way /= 2) {                             \
            barrier(CLK_LOCAL_MEM_FENCE);                                                          \
            if (id < half_way)                                                                     \
                shared[id] =                                                                       \
                    bits_of_##type(total = join(total, as_##type(shared[id + half_way])));         \
        }                                                                                          \
    }

/* The store is for PoCL 5, which if it does not optimise aborts on an array that is not used. */
#define DECLARE_LOCALS                                                                             \
    local long shared[GROUP];                                                                      \
    local uint bins[COUNTS_LOCALLY ? LOCAL_BINS : 1];                                              \
    if (!GPU && get_local_id(0) == 0)                                                              \
        shared[0] = bins[0] = 0;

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

/* For a place on the last axis that is `shift` from the cell's: its lane, and how far its block is
 * from the cell's. Outside a block, every cell is one of its own. */
#define LANE_AT(shift) (in_block ? (lane + (shift)) & (LANES - 1) : 0)
#define BLOCK_SHIFT(shift) (lane + (shift) - LANE_AT(shift))
#define IS_IN_PLANES(shift) (plane + (shift) >= 0 && plane + (shift) < (in_block ? PLANES : 1))

#define LOAD_LANE(type, block, shift)                                                              \
    (in_block ? ({                                                                                 \
        const WIDE(type, LANES) all = FETCH_ALIGNED(type, LANES, block);                           \
        LANE(type, all, LANE_AT(shift));                                                           \
    })                                                                                             \
              : *(block))
/* A pass does not read what it writes, so that is to leave the cache before what it does read. */
#if PTX && LANES == 4
#define STORE_BLOCK(all, to)                                                                       \
    ({                                                                                             \
        if (sizeof(all) == 16)                                                                     \
            asm volatile("st.global.cs.v4.b32 [%0], {%1, %2, %3, %4};"                             \
                         :                                                                         \
                         : "l"(to), "r"(LANE(uint, all, 0)), "r"(LANE(uint, all, 1)),              \
                           "r"(LANE(uint, all, 2)), "r"(LANE(uint, all, 3)));                      \
        else                                                                                       \
            *(to) = (all);                                                                         \
    })
#else
#define STORE_BLOCK(all, to) (*(to) = (all))
#endif
#define STORE_LANE(type, block, value, all)                                                        \
    if (!in_block)                                                                                 \
        *(block) = value;                                                                          \
    else if (LANE(type, all, lane) = value, lane == LANES - 1)                                     \
        STORE_BLOCK(all, (global WIDE(type, LANES) *)(block));

INLINE void find_cell(global const ulong *numbers, index_t cell, place_t *at)
{
    UNROLLED (i, LAST)
        at[LAST - i] = split_index(&cell, (struct divisor){numbers[NUMBERS_SIZE + LAST - i],
                                                           numbers[NUMBERS_RECIPROCAL + LAST - i]});
    at[0] = cell;
}

/* On each axis that has a bit in `axes`. */
INLINE bool is_clear_on(uint axes, global const ulong *numbers, const place_t *at)
{
    bool is_clear = true;
    UNROLLED (a, AXES)
        if (axes >> a & 1)
            is_clear &= (at[a] >= AXIS_NUMBER(NUMBERS_CLEAR_FROM, a)) &
                        (at[a] < AXIS_NUMBER(NUMBERS_CLEAR_TO, a));
    return is_clear;
}

#define PASS_PARAMETERS                                                                            \
    global const uchar *restrict source0, global const uchar *restrict source1,                    \
        global const uchar *restrict source2, global const uchar *restrict source3,                \
        global const uchar *restrict source4, global const uchar *restrict source5,                \
        global const uchar *restrict source6, global const uchar *restrict source7,                \
        global const uchar *restrict source8, global const uchar *restrict source9,                \
        global const uchar *restrict source10, global const uchar *restrict source11,              \
        global const uchar *restrict source12, global const uchar *restrict source13,              \
        global const uchar *restrict source14, global const uchar *restrict source15,              \
        global const uchar *restrict source16, global const uchar *restrict source17,              \
        global const uchar *restrict source18, global const uchar *restrict source19,              \
        global const uchar *restrict source20, global const uchar *restrict source21,              \
        global const uchar *restrict source22, global const uchar *restrict source23,              \
        global uchar *restrict target0, global uchar *restrict target1,                            \
        global uchar *restrict target2, global uchar *restrict target3,                            \
        global uchar *restrict target4, global uchar *restrict target5,                            \
        global uchar *restrict target6, global uchar *restrict target7,                            \
        global uchar *restrict target8, global uchar *restrict target9,                            \
        global uchar *restrict target10, global uchar *restrict target11,                          \
        global uchar *restrict target12, global uchar *restrict target13,                          \
        global uchar *restrict target14, global uchar *restrict target15,                          \
        global const ulong *restrict numbers, struct pass_tiles t, ulong first_tile
