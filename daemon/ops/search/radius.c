/* radius: gathers the pairs that searches find, and then sorts them by query and distance. The
 * kernels' half is kernels/search/radius.cl. */
#include "daemon/ops/primitives/scan.h"
#include "daemon/ops/search/answers.h"
#include "daemon/ops/search/filter.h"
#include "daemon/ops/search/gather.h"
#include "daemon/ops/search/request.h"

#include <inttypes.h>

#define PEAK_BYTES_A_PAIR 36 /* two lists of pairs; or one, and the outputs */
#define UNCOUNTED_PAIRS (1 << 22)
#define UNCOUNTED_PAIRS_A_QUERY 32

enum { OUT_OFFSETS, OUT_INDEX, OUT_DISTANCE };

static int radius_check(struct plan *plan, struct gc_error *err)
{
    const struct gc_knn_args *args = &plan->args->knn;
    const struct gc_layout *queries = &args->queries.layout, *base = &args->points.layout;
    if (rows_check("queries", queries, "points", base, err) < 0 || filter_check(args, err) < 0 ||
        space_check(&args->period, base->shape[1], args->metric, err) < 0)
        return err->code;
    if (args->radius < 0 && args->metric != GC_DOT)
        return gc_fail(err, GC_ERR_INVALID, "radius is %g, and no %s distance is negative",
                       args->radius, gc_metric_names[args->metric]);
    if (queries->shape[0] > MOST_LISTED_ROWS || base->shape[0] > MOST_LISTED_ROWS ||
        base->shape[1] > SLAB_COLUMNS)
        return gc_fail(err, GC_ERR_TOO_LARGE,
                       "radius takes under 2^32 rows on each side, of up to 2^18 columns");
    request_plan(plan, queries, base);
    plan_output(plan, OUT_OFFSETS, GC_INT64, 1, &(const uint64_t){queries->shape[0] + 1});
    if (!args->count_only) {
        plan_output_later(plan, OUT_INDEX, GC_INT64);
        plan_output_later(plan, OUT_DISTANCE, rows_real_type(queries, base));
    }
    return 0;
}

static void search_all(struct run *run, const struct call *call, const struct search *whole)
{
    if (whole->queries.rows.count == 0 || whole->base.rows.count == 0)
        return;
    const int scratch_count = run->scratch_count;
    FOR_PIECES (queries, run, rows_in_pieces(run, &whole->queries, 1)) {
        FOR_PIECES (base, run, rows_in_pieces(run, &whole->base, 1)) {
            struct search part = *whole;
            part.queries = rows_of_piece(&whole->queries, &queries);
            part.base = rows_of_piece(&whole->base, &base);
            search_once(run, call->variant, call->knobs, part, NULL, NULL);
        }
    }
    run_release(run, scratch_count);
}

static void write_pairs(struct run *run, const struct call *call, struct gatherer *g,
                        struct pairs pairs)
{
    const uint64_t kept = gatherer_kept(run, g);
    pairs.buffer = run_scratch(run, pairs.list.count * PAIR_BYTES);
    FOR_STEPS (step, run, .total = kept, .granule = g->items.in_group, .bytes = 256)
        RUN_ELEMENTWISE(run, &g->items, &kernel_group_by_query, step, .pairs = g->kept,
                        .mirrors = g->search->is_symmetric, STEP_ARGS(step),
                        .offsets = pairs.offsets, .counts = g->collector.words,
                        .grouped = pairs.buffer);
    if (g->capacity < pairs.list.count) {
        run_resize(run, &g->kept, 0, 0);
        run_resize(run, &g->kept, pairs.list.count * PAIR_BYTES, 0);
    }
    sort_pairs(run, &pairs, &g->kept);
    run_resize(run, &g->kept, 0, 0);
    struct buffer *index = call_size_output(run, call, OUT_INDEX, pairs.list.count);
    struct buffer *distance = call_size_output(run, call, OUT_DISTANCE, pairs.list.count);
    answers_write_all(run, g->search, &pairs, index, distance);
    answers_check_range(run, g->search, index, distance, pairs.list.count, pairs.offsets);
}

static void radius_run(struct run *run, const struct call *call)
{
    const struct gc_knn_args *args = &call->plan->args->knn;
    struct transposed transposed;
    struct search search = request_filtered(run, call, &transposed);
    const uint64_t queries = search.queries.rows.count;
    const uint64_t room = run->is_outside_budget ? UINT64_MAX : run->device->budget_bytes;
    const bool skips_pairs = search_skips_pairs(call->variant);
    struct gatherer g = gatherer_new(run, &search, args->count_only ? 0 : room / PEAK_BYTES_A_PAIR);
    const uint64_t most_pairs = g.most_pairs;
    search.radius = args->radius;
    search.collector = &g.collector;
    search.is_symmetric = !search.visible && search.is_in_itself;
    if (search.is_symmetric && !skips_pairs)
        run->remarks->spared_flops = call->plan->flops / 2;
    /* Where counting is far quicker than listing, a large answer is counted first. */
    if (skips_pairs)
        g.most_pairs = min_u64(most_pairs, UNCOUNTED_PAIRS + UNCOUNTED_PAIRS_A_QUERY * queries);
    search_all(run, call, &search);
    const bool was_cut_short = skips_pairs && !args->count_only && !g.keeps;
    g.most_pairs = most_pairs;
    if (was_cut_short) {
        gatherer_restart(run, &g, false);
        search_all(run, call, &search);
    }

    /* Kernels go by these, so they cannot lie where a client might change them. */
    struct buffer *offsets = run_scratch(run, (queries + 2) * sizeof(uint64_t));
    struct buffer *largest = run_scratch(run, sizeof(uint32_t));
    run_fill(run, largest, 0, 0, sizeof(uint32_t));
    scan_counts(run, g.collector.words, queries + 1, offsets, largest);
    run_copy(run, call->out[OUT_OFFSETS].buffer, 0, offsets, (queries + 1) * sizeof(uint64_t));
    if (args->count_only)
        return;

    uint64_t total = 0;
    uint32_t longest = 0;
    run_read_later(run, &longest, largest, 0, sizeof longest);
    run_read(run, &total, offsets, queries * sizeof total, sizeof total);
    if (!run_ok(run))
        return;
    if (was_cut_short && total <= g.most_pairs) {
        gatherer_restart(run, &g, true);
        search_all(run, call, &search);
    }
    if (g.keeps && total <= g.most_pairs)
        write_pairs(run, call, &g, (struct pairs){NULL, offsets, {total, 1}, longest});
    if (!g.keeps || total > g.most_pairs || run->err->code == GC_ERR_TOO_LARGE)
        gc_error_set(run->err, GC_ERR_TOO_LARGE,
                     "there are %" PRIu64
                     " pairs within the radius, which take %s to sort, and do not fit on %s; "
                     "lower the radius, give fewer queries, or use count_only",
                     total, gc_size_text(total * 2 * PAIR_BYTES).text, run->device->id);
}

const struct op op_radius = {&gc_method_radius, &knn_family,  radius_check,
                             radius_run,        &radius_test, request_shape};
