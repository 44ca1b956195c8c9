#include "daemon/ops/primitives/exact.h"

uint64_t exact_vector(const struct device *device, const struct row_set *a, const struct row_set *b)
{
    return !device->has_fp64 || a->layout->column_major || b->layout->column_major ? 1
           : device->is_gpu                                                        ? rows_vector(a)
                                                                                   : 8;
}

uint64_t exact_program(const struct device *device, const struct kernel_source *source,
                       enum gc_metric metric, const struct row_set *a, const struct row_set *b,
                       uint64_t subgroup, struct program *program)
{
    if (!device->ptx_level || !device->has_fp64)
        subgroup = 1;
    *program = rows_program(source, (struct measure){metric, GC_FLOAT64}, a, b);
    program_define(program, OPTION_VECTOR, exact_vector(device, a, b));
    program_define(program, OPTION_SUBGROUP, subgroup);
    return subgroup;
}
