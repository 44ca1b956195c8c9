/* For the variants that give each cell of the table a work-item. */
#pragma once

#include "daemon/ops/distance/distance.h"

#define CELL_GROUP 64

#define FOR_CELL_GROUPS(name, run, work)                                                           \
    FOR_STEPS (name, run,                                                                          \
               .total = ceil_div((work).a.rows.count, CELL_GROUP) * (work).b.rows.count,           \
               .bytes = CELL_GROUP * (work).a_row_bytes, .most = 1 << 24,                          \
               .is_progress = (work).is_progress)

static inline struct program distance_cells_program(const struct kernel_source *source,
                                                    const struct work *work)
{
    struct program program = rows_program(source, work->measure, &work->a, &work->b);
    program_define(&program, OPTION_GROUP, CELL_GROUP);
    return program;
}
