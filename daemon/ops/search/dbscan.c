/* dbscan: a search by radius counts neighbours, a second unites the core points, and a third
 * attaches the borders. If the first finds few pairs they are kept, and stand for the other two.
 * The kernels' half is kernels/search/dbscan.cl. */
#include "daemon/ops/primitives/scan.h"

#include "daemon/ops/primitives/elementwise.h"
#include "daemon/ops/search/gather.h"
#include "daemon/ops/search/variant.h"

#define KEPT_PAIRS_A_ROW 8

enum { OUT_LABELS, OUT_CORE, OUT_CLUSTERS };

static struct search_shape dbscan_shape(const struct plan *plan)
{
    const struct gc_dbscan_args *args = &plan->args->dbscan;
    const struct gc_layout *points = &args->points.layout;
    return (struct search_shape){*points,
                                 points->shape[0],
                                 args->metric,
                                 0,
                                 args->points.place.form == GC_NAMED,
                                 space_of(&args->period, points->shape[1]).is_periodic,
                                 .base_dtype = points->dtype};
}

static int dbscan_check(struct plan *plan, struct gc_error *err)
{
    const struct gc_dbscan_args *args = &plan->args->dbscan;
    const struct gc_layout *points = &args->points.layout;
    if (rows_check("points", points, "points", points, err) < 0 ||
        space_check(&args->period, points->shape[1], args->metric, err) < 0)
        return err->code;
    if (args->metric == GC_DOT)
        return gc_fail(err, GC_ERR_INVALID,
                       "dbscan needs a distance, which dot is not; use cosine");
    if (points->shape[0] > MOST_LISTED_ROWS || points->shape[1] > SLAB_COLUMNS)
        return gc_fail(err, GC_ERR_TOO_LARGE,
                       "dbscan takes under 2^32 rows, of up to 2^18 columns");
    search_plan(plan);
    plan->bytes = (double)gc_layout_bytes(points);
    plan_output(plan, OUT_LABELS, GC_INT64, 1, points->shape);
    plan_output(plan, OUT_CORE, GC_BOOL, 1, points->shape);
    plan_output(plan, OUT_CLUSTERS, GC_INT64, 0, points->shape);
    return 0;
}

/* The collector of the second and third searches. */
struct linker {
    struct collector collector; /* whose words are the parents, and whose members are the core */
    struct elementwise items;
    double eps;
};

#define FOR_ITEMS(step, run, l, count)                                                             \
    FOR_STEPS (step, run, .total = (count), .granule = (l)->items.in_group, .bytes = 128)

static void link_pairs(struct run *run, struct collector *collector, struct judged judged)
{
    const struct linker *l = (const struct linker *)collector;
    KERNEL_LIKE(kernel_unite_cores)
    kernel = collector->finds == FINDS_SETS ? &kernel_unite_cores : &kernel_attach_borders;
    FOR_ITEMS(step, run, l, judged.count)
    RUN_ELEMENTWISE(run, &l->items, kernel, step, .pairs = judged.pairs, .eps = l->eps,
                    .first_query = judged.first_query, .core = collector->members, STEP_ARGS(step),
                    .parents = collector->words);
}

static void link_all(struct run *run, struct searcher *searcher, const struct gatherer *g,
                     struct linker *l)
{
    if (g->keeps) {
        link_pairs(run, &l->collector, (struct judged){g->kept, gatherer_kept(run, g)});
        return;
    }
    searcher->search.collector = &l->collector;
    searcher->search.repeats = true;
    searcher_search(run, searcher, NULL, NULL);
}

/* It uses up the counts. */
static void write_labels(struct run *run, const struct call *call, const struct linker *l,
                         struct buffer *counts, uint64_t n)
{
    struct buffer *numbers = run_scratch(run, (n + 1) * sizeof(uint64_t));
    FOR_ITEMS(step, run, l, n)
    RUN_ELEMENTWISE(run, &l->items, &kernel_mark_roots, step, .parents = l->collector.words,
                    STEP_ARGS(step), .is_root = counts);
    scan_counts(run, counts, n, numbers, NULL);
    FOR_ITEMS(step, run, l, n)
    RUN_ELEMENTWISE(run, &l->items, &kernel_write_labels, step, .parents = l->collector.words,
                    .numbers = numbers, .count = n, STEP_ARGS(step),
                    .labels = call->out[OUT_LABELS].buffer,
                    .clusters = call->out[OUT_CLUSTERS].buffer);
    run_copy(run, call->out[OUT_CORE].buffer, 0, l->collector.members, n);
}

static struct search search_of(const struct call *call)
{
    const struct gc_dbscan_args *args = &call->plan->args->dbscan;
    const struct row_set points = row_set_of("points", call->in[0]);
    return (struct search){points,
                           points,
                           args->metric,
                           space_of(&args->period, points.columns),
                           .is_in_itself = true,
                           .radius = args->eps,
                           .distance_dtype = rows_real_type(points.layout, points.layout),
                           .exclude_self = true,
                           .is_symmetric = true,
                           .resident = call->in[0],
                           .may_decline = call->may_decline};
}

static void dbscan_run(struct run *run, const struct call *call)
{
    struct search search = search_of(call);
    const uint64_t n = search.base.rows.count, enough = call->plan->args->dbscan.min_samples - 1;
    if (n == 0) {
        run_fill(run, call->out[OUT_CLUSTERS].buffer, 0, 0, sizeof(int64_t));
        return;
    }
    const bool skips_pairs = search_skips_pairs(call->variant);
    /* Kernels go by the core, so it cannot lie where a client might change it. */
    struct buffer *core = run_scratch(run, n), *may_border = run_scratch(run, n);
    struct linker l = {
        {link_pairs, FINDS_SETS, run_scratch(run, n * sizeof(uint32_t)), .members = core},
        elementwise_of(run->device, (struct program){&source_search_dbscan}, 1, 1024),
        search.radius};
    struct gatherer g = gatherer_new(run, &search, skips_pairs ? 0 : KEPT_PAIRS_A_ROW * n);
    g.collector.enough = enough;
    g.collector.members = core;
    search.collector = &g.collector;
    if (!skips_pairs)
        run->remarks->spared_flops = call->plan->flops / 2;

    struct searcher searcher;
    searcher_prepare(run, &searcher, call->variant, call->knobs, search);
    searcher_search(run, &searcher, NULL, NULL);
    searcher_finish(run, &searcher);
    FOR_ITEMS(step, run, &l, n)
    RUN_ELEMENTWISE(run, &l.items, &kernel_mark_core, step, .counts = g.collector.words,
                    .enough = enough, STEP_ARGS(step), .core = core, .may_border = may_border,
                    .parents = l.collector.words);
    link_all(run, &searcher, &g, &l);
    if (enough > 1) { /* otherwise any point that has a neighbour is core */
        l.collector.finds = FINDS_PAIRS;
        l.collector.askers = may_border;
        link_all(run, &searcher, &g, &l);
    }
    write_labels(run, call, &l, g.collector.words, n);
}

const struct op op_dbscan = {&gc_method_dbscan, &knn_family,  dbscan_check,
                             dbscan_run,        &dbscan_test, dbscan_shape};
