/* The first pass, by subgroups (see subgroup.h). A work-item loads VECTOR elements at a time, and
 * keeps DEPTH loads in flight. With ALONG, inner is 1 and a vector's elements follow each other
 * along the axis; without it they belong to neighbouring columns. */
#include "kernels/reduce/subgroup.h"

#pragma options ALONG DEPTH TRADES VECTOR

#define ACCUMULATORS (ALONG ? 1 : VECTOR)
#define ROWS_A_LOAD (ALONG ? VECTOR : 1)
typedef WIDE(VALUE(IN), VECTOR) vector;
DEFINE_LOAD(load_vector, IN, VALUE(IN), VECTOR, FETCH_ALIGNED)
DEFINE_LOAD(load_one, IN, VALUE(IN), 1, FETCH_ALIGNED)

INLINE void add_vector(struct accumulator *accumulators, vector x, int at, const struct pass *pass,
                       ulong start)
{
    UNROLLED (lane, VECTOR)
        accumulator_add(&accumulators[ALONG ? 0 : lane], LANE(value, x, lane),
                        at + (ALONG ? lane : 0),
                        padding_at(filled_at(pass, start + at), start + at, lane));
}

kernel GROUP_OF(GROUP) void reduce_subgroups(global const STORED(IN) *restrict in, PASS_PARAMETERS)
{
    local struct summary shared[SHARED_SUMMARIES];
    const struct lane_place place = find_place(pass);
    const ulong inner = ALONG ? 1 : pass.inner, column = place.column * ACCUMULATORS;
    const bool working = place.taken && column < inner;
    const ulong first_row = place.part * pass.part_rows;
    const int rows = working ? min(pass.part_rows, pass.length - first_row) : 0;
    const int stride = (MERGE == MERGE_NONE ? 1 : pass.down) * ROWS_A_LOAD;
    const ulong start = (place.outer * pass.length + first_row) * inner + column;
#define AT(row) (in + start + (row) * inner)

    struct accumulator accumulators[ACCUMULATORS];
    int row = place.row * ROWS_A_LOAD, added = 0;
    UNROLLED (t, ACCUMULATORS)
        accumulators[t] = accumulator_start(
            row < rows && (RANGE || MOMENTS) ? load_one(in + STARTER(start + row * inner) + t) : 0,
            row);

    vector loaded[DEPTH];
    for (; row + (DEPTH - 1) * stride + ROWS_A_LOAD <= rows; row += DEPTH * stride) {
        UNROLLED (i, DEPTH)
            loaded[i] = load_vector(AT(row + i * stride));
        UNROLLED (i, DEPTH)
            add_vector(accumulators, loaded[i], row + i * stride, &pass, start);
        added += DEPTH * ROWS_A_LOAD;
    }
    /* The last few are in flight together too, since a short axis has nothing else. */
    UNROLLED (i, DEPTH - 1)
        if (row + i * stride + ROWS_A_LOAD <= rows)
            loaded[i] = load_vector(AT(row + i * stride));
    UNROLLED (i, DEPTH - 1)
        if (row + ROWS_A_LOAD <= rows) {
            add_vector(accumulators, loaded[i], row, &pass, start);
            added += ROWS_A_LOAD;
            row += stride;
        }
    for (; ROWS_A_LOAD > 1 && row < rows; row++, added++) /* the axis ends inside a vector */
        accumulator_add(&accumulators[0], load_one(AT(row)), row, 0);

#if TRADES
    /* Neighbouring rows trade summaries until each has one column's, so that one merge does all. */
    struct summary held[ACCUMULATORS];
    UNROLLED (t, ACCUMULATORS)
        held[t] = summary_of(&accumulators[t], 0, added, first_row, 1);
#pragma unroll
    for (int apart = ACCUMULATORS / 2; apart; apart /= 2)
        UNROLLED (t, apart) {
            const bool upper = place.row & apart;
            const struct summary kept = summary_choose(upper, held[t + apart], held[t]);
            const struct summary given = summary_choose(upper, held[t], held[t + apart]);
            held[t] = summary_merge(kept, summary_from_lane(given, apart * pass.across));
        }
    const struct summary s =
        merge_subgroup(held[0], place.row / ACCUMULATORS, pass.across * ACCUMULATORS,
                       pass.down / ACCUMULATORS, shared);
    if (working && place.row < ACCUMULATORS)
        conclude(s, place.outer, column + place.row, place.part, PASS_ARGUMENTS);
#else
    UNROLLED (t, ACCUMULATORS) {
        struct summary s = summary_of(&accumulators[t], 0, added, first_row, 1);
        s = merge_subgroup(s, place.row, pass.across, pass.down, shared);
        if (working && place.row == 0)
            conclude(s, place.outer, column + t, place.part, PASS_ARGUMENTS);
    }
#endif
}
