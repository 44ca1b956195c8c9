#include "daemon/ops/primitives/points.h"

#include <inttypes.h>
#include <math.h>

_Static_assert(MAX_PERIODS == GC_MAX_PER_COLUMN, "a request's period must fit a kernel's");

int space_check(const struct gc_per_column *period, uint64_t columns, enum gc_metric metric,
                struct gc_error *err)
{
    if (period->count == 0)
        return 0;
    if (metric == GC_COSINE || metric == GC_DOT)
        return gc_fail(err, GC_ERR_INVALID, "period means nothing under the metric %s",
                       gc_metric_names[metric]);
    if (columns > MAX_PERIODS)
        return gc_fail(err, GC_ERR_INVALID,
                       "period takes rows of up to %d columns, and these have %" PRIu64,
                       MAX_PERIODS, columns);
    if (period->count != 1 && period->count != columns)
        return gc_fail(err, GC_ERR_INVALID,
                       "period has %" PRIu64 " values, but the rows have %" PRIu64
                       " columns; give one value, or one for each",
                       period->count, columns);
    return 0;
}

struct space space_of(const struct gc_per_column *period, uint64_t columns)
{
    struct space space = {0};
    for (uint64_t column = 0; period->count && column < min_u64(columns, MAX_PERIODS); column++) {
        const double side = period->values[column % period->count];
        space.is_periodic |= side > 0;
        memcpy(&space.period.sides[column], &(double){side > 0 ? side : INFINITY}, sizeof side);
    }
    return space.is_periodic ? space : (struct space){0};
}

struct program points_program(const struct kernel_source *source, enum gc_metric metric,
                              const struct row_set *set, enum gc_dtype b, const struct space *space)
{
    const struct row_set other = {.layout = &(const struct gc_layout){.dtype = b}};
    struct program program =
        rows_program(source, (struct measure){metric, GC_FLOAT64}, set, &other);
    program_define(&program, OPTION_COLUMNS, set->columns);
    program_define(&program, OPTION_IS_PERIODIC, space->is_periodic);
    return program;
}
