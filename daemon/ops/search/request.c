#include "daemon/ops/search/request.h"

#include "daemon/ops/primitives/transpose.h"
#include "daemon/ops/search/filter.h"
#include "daemon/ops/search/variant.h"

#define MOST_TRANSPOSED_BYTES (16 * MIB)

/* A small base has variants whose distances have other bits, and is quick in any case. */
static bool can_share(struct search_shape shape)
{
    return shape.is_resident && shape.k > 0 && shape.base_rows > MOST_SEGMENT_ROWS &&
           shape.queries.shape[0] <= MOST_SHARED_QUERIES && !shape.queries.column_major;
}

void request_plan(struct plan *plan, const struct gc_layout *queries, const struct gc_layout *base)
{
    search_plan(plan);
    plan->bytes = (double)(gc_layout_bytes(queries) + gc_layout_bytes(base));
    plan->streamable = 1U << IN_QUERIES | 1U << IN_BASE;
    plan->most_shared_rows = can_share(search_shape_of(plan)) ? MOST_SHARED_QUERIES : 0;
    plan->writes_once = plan->most_shared_rows > 0; /* as it keeps no heap there */
}

struct search_shape request_shape(const struct plan *plan)
{
    const struct gc_knn_args *args = &plan->args->knn;
    return (struct search_shape){args->queries.layout,
                                 args->points.layout.shape[0],
                                 args->metric,
                                 args->k,
                                 args->points.place.form == GC_NAMED,
                                 space_of(&args->period, args->points.layout.shape[1]).is_periodic,
                                 .base_dtype = args->points.layout.dtype};
}

static bool are_the_same(const struct view *a, const struct view *b)
{
    return a->buffer && a->buffer == b->buffer && a->layout->dtype == b->layout->dtype &&
           a->layout->shape[0] == b->layout->shape[0] &&
           a->layout->column_major == b->layout->column_major;
}

struct search request_sets(struct run *run, const struct call *call, const char *queries_name,
                           const char *base_name, const struct gc_per_column *period,
                           struct gc_layout *transposed)
{
    const struct search_shape shape = search_shape_of(call->plan);
    const bool is_shared = call->plan->most_shared_rows > 0;
    /* Each query gathers rows of the base, which in F order touches a line for each value. */
    struct view base = call->in[IN_BASE];
    if (!base.stream && !is_shared &&
        view_full_size(base, gc_layout_bytes(base.layout)) <=
            min_u64(MOST_TRANSPOSED_BYTES, run->device->budget_bytes / 16))
        base = transpose_to_rows(run, base, transposed);
    return (struct search){row_set_of(queries_name, call->in[IN_QUERIES]),
                           row_set_of(base_name, base),
                           shape.metric,
                           space_of(period, base.layout->shape[1]),
                           are_the_same(&call->in[IN_QUERIES], &call->in[IN_BASE]),
                           shape.k,
                           .distance_dtype = rows_real_type(&shape.queries, base.layout),
                           .resident = call->in[IN_BASE],
                           .full_queries =
                               view_full_size(call->in[IN_QUERIES], shape.queries.shape[0]),
                           .may_decline = call->may_decline,
                           .adds_alike = is_shared};
}

struct search request_filtered(struct run *run, const struct call *call,
                               struct gc_layout *transposed)
{
    const struct gc_knn_args *args = &call->plan->args->knn;
    struct search search = request_sets(run, call, "queries", "points", &args->period, transposed);
    search.exclude_self = args->exclude_self;
    search.self_offset = args->self_offset;
    search.visible =
        filter_visible(run, call->in[IN_MASK], call->in[IN_EXCLUDE], search.base.rows.count);
    return search;
}
