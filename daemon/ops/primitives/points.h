/* Rows as points in a space of a few columns, which may be a periodic box. The kernels' half is
 * kernels/primitives/points.h. */
#pragma once

#include "daemon/ops/primitives/rows.h"

/* All zeros is open space. */
struct space {
    bool is_periodic;
    struct period period;
};

/* Accepts a request's `period`, or the lack of one. */
int space_check(const struct gc_per_column *period, uint64_t columns, enum gc_metric metric,
                struct gc_error *err);
struct space space_of(const struct gc_per_column *period, uint64_t columns);

/* A program that reads the set as A. */
struct program points_program(const struct kernel_source *source, enum gc_metric metric,
                              const struct row_set *set, enum gc_dtype b,
                              const struct space *space);
#define POINT_ARGS(set, space) .a = (set)->buffer, .rows = (set)->rows, .period = (space)->period
