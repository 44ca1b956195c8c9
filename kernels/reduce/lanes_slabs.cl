/* The only pass, on a CPU, when the slabs, [length][inner], are many and small. Each lane takes a
 * slab of its own, so no lanes need merging. A work-item takes BLOCK slabs. */
#define WIDTH 16
#include "kernels/reduce/subgroup.h"

#pragma options BLOCK MOST_CELLS

#define COLUMN_TAG IN
#define COLUMN_TYPE VALUE(IN)
#define LANES WIDTH
#include "kernels/primitives/columns.h"

kernel GROUP_OF(1) void reduce_slabs(global const STORED(IN) *restrict in, PASS_PARAMETERS)
{
    const struct matrix slabs = {in, pass.outer, pass.length * pass.inner};
    const ulong start = pass.first_subgroup + get_group_id(0) * BLOCK;
    const ulong end = min(start + BLOCK, pass.subgroup_end);
    values cells[MOST_CELLS];
    for (ulong first = start; first < end; first += WIDTH) {
        load_columns(slabs, first, 0, slabs.columns, cells);
        for (int column = 0; column < pass.inner; column++) {
            struct accumulator t = accumulator_start(cells[column], 0), kept;
            for (int row = 0; row < pass.length; row++)
                accumulator_add(&t, cells[row * pass.inner + column], row, 0);
            accumulator_keep(&kept, &t);
            ONE_BY_ONE (lane, 0, min((ulong)WIDTH, end - first))
                conclude(summary_of(&kept, lane, pass.length, 0, 1), first + lane, column, 0,
                         PASS_ARGUMENTS);
        }
    }
}
