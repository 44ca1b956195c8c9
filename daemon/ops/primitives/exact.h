/* Distances in float64, which every answer is judged by. The kernels' half is
 * kernels/primitives/exact.h. */
#pragma once

#include "daemon/ops/primitives/rows.h"

/* How many neighbouring columns of both sets one load may take. */
uint64_t exact_vector(const struct device *device, const struct row_set *a,
                      const struct row_set *b);

/* Returns the size of a subgroup, which is 1 where the device has no warps. */
uint64_t exact_program(const struct device *device, const struct kernel_source *source,
                       enum gc_metric metric, const struct row_set *a, const struct row_set *b,
                       uint64_t subgroup, struct program *program);
