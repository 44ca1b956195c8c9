#include "daemon/ops/search/request.h"

#include "daemon/ops/primitives/transpose.h"
#include "daemon/ops/search/filter.h"
#include "daemon/ops/search/variant.h"
#include "daemon/store/prepared.h"

#define MOST_TRANSPOSED_BYTES (16 * MIB)
#define MOST_CPU_TRANSPOSED_BYTES (64 * MIB) /* which the workspace's bound has room for */
#define CACHED_BYTES (1 * MIB)
#define CACHED_COLUMNS 8        /* the ways of a first-level cache */
#define ROW_MAJOR_PURPOSE 0x200 /* which no packed base or tree has */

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

/* A core takes a row at a time. In F order that is a line for each value, and with many columns
 * those lines have left its cache before the next row needs them. */
static bool cpu_transposes(const struct run *run, struct view set, uint64_t most_bytes)
{
    const uint64_t bytes = view_full_size(set, gc_layout_bytes(set.layout));
    return !run->device->is_gpu && !set.stream && set.layout->column_major &&
           set.layout->shape[1] > CACHED_COLUMNS && bytes > CACHED_BYTES && bytes <= most_bytes;
}

/* The copy stays with a resident base, since it takes longer to make than a few queries do. */
static struct view prepared_rows(struct run *run, struct view base, struct gc_layout *layout)
{
    struct prepared record = {{ROW_MAJOR_PURPOSE}, base.layout->shape[0]};
    if (base.array && run_ok(run) && prepared_find(base.array, base.buffer, record.key, &record)) {
        run_hold(run, record.buffers[0]);
        *layout = *base.layout;
        layout->column_major = false;
        base.layout = layout;
        base.buffer = record.buffers[0];
        return base;
    }
    const struct view rows = transpose_to_rows(run, base, layout);
    record.buffers[0] = rows.buffer;
    if (base.array)
        run_wait(run); /* so that other queues may use it */
    if (base.array && run_ok(run))
        prepared_leave(base.array, base.buffer, &record, gc_layout_bytes(layout));
    return rows;
}

struct search request_sets(struct run *run, const struct call *call, const char *queries_name,
                           const char *base_name, const struct gc_per_column *period,
                           struct transposed *transposed)
{
    const struct search_shape shape = search_shape_of(call->plan);
    const bool is_shared = call->plan->most_shared_rows > 0;
    struct view queries = call->in[IN_QUERIES], base = call->in[IN_BASE];
    const bool is_self = are_the_same(&queries, &base);
    const bool copies_queries = cpu_transposes(run, queries, run->device->budget_bytes / 4);
    if (copies_queries) {
        queries = transpose_to_rows(run, queries, &transposed->queries);
        base = is_self ? queries : base;
    }
    /* Each query gathers rows of the base, which in F order touches a line for each value. A tree
     * has rows of its own. */
    if (!search_skips_pairs(call->variant) &&
        cpu_transposes(run, base,
                       min_u64(MOST_CPU_TRANSPOSED_BYTES, run->device->budget_bytes / 8)))
        base = prepared_rows(run, base, &transposed->base);
    else if (!base.stream && !is_shared &&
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
