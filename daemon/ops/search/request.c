#include "daemon/ops/search/request.h"

#include "daemon/ops/primitives/transpose.h"
#include "daemon/ops/search/filter.h"
#include "daemon/ops/search/variant.h"

#define MOST_TRANSPOSED_BYTES (16 * MIB)
#define CACHED_BYTES (1 * MIB)
#define CACHED_COLUMNS 8 /* the ways of a first-level cache */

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

/* A core takes a query at a time. In F order that is a line for each value, and with many columns
 * those lines have left its cache before the next query needs them. */
static bool transposes_queries(const struct run *run, struct view queries)
{
    const uint64_t bytes = view_full_size(queries, gc_layout_bytes(queries.layout));
    return !run->device->is_gpu && !queries.stream && queries.layout->column_major &&
           queries.layout->shape[1] > CACHED_COLUMNS && bytes > CACHED_BYTES &&
           bytes <= run->device->budget_bytes / 4;
}

struct search request_sets(struct run *run, const struct call *call, const char *queries_name,
                           const char *base_name, const struct gc_per_column *period,
                           struct transposed *transposed)
{
    const struct search_shape shape = search_shape_of(call->plan);
    const bool is_shared = call->plan->most_shared_rows > 0;
    struct view queries = call->in[IN_QUERIES], base = call->in[IN_BASE];
    const bool is_self = are_the_same(&queries, &base);
    const bool copies_queries = transposes_queries(run, queries);
    if (copies_queries) {
        queries = transpose_to_rows(run, queries, &transposed->queries);
        base = is_self ? queries : base;
    }
    /* Each query gathers rows of the base, which in F order touches a line for each value. */
    if (!base.stream && !is_shared &&
        view_full_size(base, gc_layout_bytes(base.layout)) <=
            min_u64(MOST_TRANSPOSED_BYTES, run->device->budget_bytes / 16))
        base = transpose_to_rows(run, base, &transposed->base);
    return (struct search){row_set_of(queries_name, queries),
                           row_set_of(base_name, base),
                           shape.metric,
                           space_of(period, base.layout->shape[1]),
                           is_self,
                           shape.k,
                           .distance_dtype = rows_real_type(&shape.queries, base.layout),
                           .resident = call->in[IN_BASE],
                           .full_queries =
                               view_full_size(call->in[IN_QUERIES], shape.queries.shape[0]),
                           .may_decline = call->may_decline,
                           .adds_alike = is_shared,
                           .queries_are_scratch = copies_queries};
}

struct search request_filtered(struct run *run, const struct call *call,
                               struct transposed *transposed)
{
    const struct gc_knn_args *args = &call->plan->args->knn;
    struct search search = request_sets(run, call, "queries", "points", &args->period, transposed);
    search.exclude_self = args->exclude_self;
    search.self_offset = args->self_offset;
    search.visible =
        filter_visible(run, call->in[IN_MASK], call->in[IN_EXCLUDE], search.base.rows.count);
    return search;
}
