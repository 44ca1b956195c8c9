#include "daemon/ops/search/answers.h"

#include "daemon/ops/primitives/addressing.h"

#include <inttypes.h>

#define GROUP 64

#define ANSWER_ARGS                                                                                \
    .pairs = pairs->buffer, .negates = search->metric == GC_DOT, STEP_ARGS(step), .index = index,  \
    .distance = distance

static struct program answers_program(const struct search *search)
{
    struct program program = {&source_search_answers};
    define_dtype(&program, OPTION_OUT, search->distance_dtype);
    return program;
}

void answers_write_nearest(struct run *run, const struct search *search, const struct pairs *pairs,
                           uint64_t first_query, struct chunk some, struct buffer *index,
                           struct buffer *distance)
{
    const struct program program = answers_program(search);
    FOR_STEPS (step, run, .total = some.count * search->k, .granule = GROUP, .bytes = 64)
        RUN_LAUNCH(run, &program, &kernel_write_nearest, ceil_div(step.count, GROUP), GROUP,
                   ANSWER_ARGS, .offsets = pairs->offsets, .list = pairs->list,
                   .first_query = first_query, .skipped = some.first, .k = search->k);
}

void answers_write_all(struct run *run, const struct search *search, const struct pairs *pairs,
                       struct buffer *index, struct buffer *distance)
{
    const struct program program = answers_program(search);
    FOR_STEPS (step, run, .total = pairs->list.count, .granule = GROUP, .bytes = 32)
        RUN_LAUNCH(run, &program, &kernel_write_all, ceil_div(step.count, GROUP), GROUP,
                   ANSWER_ARGS);
}

static uint64_t query_of(struct run *run, const struct search *search, const struct buffer *offsets,
                         uint64_t place)
{
    if (!offsets)
        return place / search->k;
    uint64_t low = 0, offset;
    for (uint64_t high = search->queries.rows.count; high - low > 1;) {
        const uint64_t middle = (low + high) / 2;
        run_read(run, &offset, offsets, middle * sizeof offset, sizeof offset);
        *(offset <= place ? &low : &high) = middle;
    }
    return low;
}

/* Only float64 values can give such a distance. */
void answers_check_range(struct run *run, const struct search *s, const struct buffer *index,
                         const struct buffer *distance, uint64_t count,
                         const struct buffer *offsets)
{
    if (s->queries.layout->dtype != GC_FLOAT64 && s->base.layout->dtype != GC_FLOAT64)
        return;
    const uint64_t each = run->device->is_gpu ? 1 : 256;
    struct program program = {&source_search_range};
    program_define(&program, OPTION_EACH, each);
    program_define(&program, OPTION_DENORMALS_TOO,
                   s->metric != GC_MANHATTAN && s->metric != GC_CHEBYSHEV);
    uint32_t place;
    struct buffer *found = run_scratch(run, sizeof place);
    run_fill(run, found, 0, 0xff, sizeof place);
    FOR_STEPS (step, run, .total = count, .granule = each * GROUP, .bytes = 8) {
        RUN_LAUNCH(run, &program, &kernel_find_out_of_range, ceil_div(step.count, each * GROUP),
                   GROUP, .index = index, .distance = distance, STEP_ARGS(step), .found = found);
        run_read(run, &place, found, 0, sizeof place);
        if (place != UINT32_MAX && run_ok(run))
            run_fail(run, GC_ERR_INVALID,
                     "%s row %" PRIu64
                     " has a neighbour whose %s distance is too large or too small "
                     "for float64; rescale the data%s",
                     s->queries.name, query_of(run, s, offsets, step.first + place),
                     gc_metric_names[s->metric],
                     s->metric == GC_SQEUCLIDEAN ? ", or use the metric euclidean" : "");
    }
}
