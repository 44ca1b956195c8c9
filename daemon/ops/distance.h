/* What the variants of distance share. The kernels' half is kernels/distance/metric.h. */
#pragma once

#include "daemon/ops/rows.h"

struct work {
    struct measure measure;
    struct row_set a, b;
    struct table table;
    double pair_flops, a_row_bytes, real_bytes;
};

#define TABLE_ARGS(run, work)                                                                      \
    ARG_BUFFER((work).a.buffer), ARG_BUFFER((work).a.scales), ARG_BUFFER((work).b.buffer),         \
        ARG_BUFFER((work).b.scales), ARG_BUFFER((run)->out[0]), ARG_STRUCT((work).table)

/* Every metric is symmetric, so a variant may have the larger set as A. */
struct work distance_begin(struct run *run, bool larger_first);

static inline void set_range(struct work *work, const struct step *step)
{
    work->table.first = step->first;
    work->table.end = step->first + step->count;
}

/* What the tensor variant does, for rows of A from a multiple of 64 on. */
void distance_in_float64(struct run *run, struct work work, uint64_t first_row);

extern const struct variant distance_split, distance_tensor;
