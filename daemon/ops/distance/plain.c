/* The table as the formula reads. */
#include "daemon/ops/distance/cells.h"

static void fill_plain(struct run *run, struct work work)
{
    const struct program program = distance_cells_program(&source_distance_plain, &work);
    FOR_CELL_GROUPS (step, run, work) {
        set_range(&work, &step);
        RUN_LAUNCH(run, &program, &kernel_distance_plain, step.count, CELL_GROUP, TABLE_ARGS(work));
    }
}

const struct distance_variant distance_plain = {
    .variant =
        {
            .name = "plain",
            .help = "one work-item for each distance",
        },
    .fill = fill_plain,
};
