/* As plain, with the centroids in constant memory. */
#include "daemon/ops/distance/cells.h"

#define CONSTANT_BYTES (64 * KIB) /* the least constant memory that OpenCL allows a device */

static void fill_constant(struct run *run, struct work work)
{
    const struct program program = distance_cells_program(&source_distance_constant, &work);
    const struct buffer *packed = rows_packed(run, work.measure, &work.b);
    FOR_CELL_GROUPS (step, run, work) {
        set_range(&work, &step);
        RUN_LAUNCH(run, &program, &kernel_distance_constant, step.count, CELL_GROUP,
                   TABLE_ARGS(work), .packed = packed);
    }
}

static const char *constant_unsupported(const struct plan *plan, const struct device *device)
{
    const uint64_t cells = gc_layout_count(&plan->args->distance.centroids.layout);
    return cells * gc_dtype_size(plan->outputs[0].layout.dtype) > CONSTANT_BYTES
               ? "the centroids do not fit in 64 KiB of constant memory"
               : NULL;
}

const struct distance_variant distance_constant = {
    .variant =
        {
            .name = "constant",
            .help = "plain, with the centroids in constant memory",
            .unsupported = constant_unsupported,
        },
    .fill = fill_constant,
};
