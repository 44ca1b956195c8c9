/* What the self-tests of jobs on rows share. */
#pragma once

#include "daemon/tuning/test_case.h"

/* The most coordinates that the host compares for one case. */
#define TEST_COORDINATES (1 << 22)

/* Leaves `few` some hundred rows, and `many` enough to be searched in several segments. */
void test_shrink_rows(struct gc_layout *few, struct gc_layout *many);

/* Gives a periodic box sides that suit the made-up values. */
void test_shrink_period(struct gc_per_column *period);

static inline double test_coordinate(const struct test_input *set, uint64_t row, uint64_t column)
{
    const uint64_t *shape = set->layout.shape;
    return test_value(set,
                      set->layout.column_major ? column * shape[0] + row : row * shape[1] + column);
}

struct test_distance {
    double value;
    double scale; /* what its rounding errors are relative to */
};
/* `period` may be NULL. */
struct test_distance test_distance(enum gc_metric metric, const struct gc_per_column *period,
                                   const struct test_input *a, uint64_t i,
                                   const struct test_input *b, uint64_t j);

/* What the manual promises of a distance of this type, relative to its scale. */
double test_distance_tolerance(enum gc_dtype dtype, uint64_t columns);
