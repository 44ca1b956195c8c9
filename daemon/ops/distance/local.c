/* As plain, with a centroid in local memory. */
#include "daemon/ops/distance/cells.h"

static void fill_local(struct run *run, struct work work)
{
    const struct program program = distance_cells_program(&source_distance_local, &work);
    FOR_CELL_GROUPS (step, run, work) {
        set_range(&work, &step);
        RUN_LAUNCH(run, &program, &kernel_distance_local, step.count, CELL_GROUP, TABLE_ARGS(work));
    }
}

const struct distance_variant distance_local = {
    .variant =
        {
            .name = "local",
            .help = "plain, with the centroid copied to local memory",
        },
    .fill = fill_local,
};
