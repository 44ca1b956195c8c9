#include "daemon/ops/search/gather.h"

#define FIRST_CAPACITY 4096

uint64_t gatherer_kept(struct run *run, const struct gatherer *g)
{
    uint32_t count;
    run_read(run, &count, g->kept_count, 0, sizeof count);
    return count;
}

/* An answer that cannot fit is still counted, so that the error can say how large it is. */
static void make_room(struct run *run, struct gatherer *g, uint64_t more)
{
    if (g->most_kept + more > g->capacity)
        g->most_kept = gatherer_kept(run, g);
    g->keeps = g->most_kept <= g->most_pairs;
    if (g->keeps && g->most_kept + more > g->capacity && run_ok(run)) {
        g->capacity = clamp_u64(2 * g->capacity, g->most_kept + more, g->most_pairs + more);
        run_resize(run, &g->kept, g->capacity * PAIR_BYTES, g->most_kept * PAIR_BYTES);
        if (run->err->code == GC_ERR_TOO_LARGE) {
            run->err->code = 0;
            g->keeps = false;
        }
    }
    if (!g->keeps) {
        run_resize(run, &g->kept, g->capacity = 0, 0);
        g->collector.finds = FINDS_COUNTS;
    }
    g->most_kept += more;
}

static void take(struct run *run, struct collector *collector, struct judged judged)
{
    struct gatherer *g = (struct gatherer *)collector;
    const struct search *search = g->search;
    if (g->keeps)
        make_room(run, g, judged.count);
    FOR_STEPS (step, run, .total = judged.count, .granule = g->items.in_group, .bytes = 128)
        RUN_ELEMENTWISE(run, &g->items, &kernel_keep_within, step, .pairs = judged.pairs,
                        .mirrors = search->is_symmetric, STEP_ARGS(step),
                        .most_key = search->metric == GC_DOT ? -search->radius : search->radius,
                        .first_query = judged.first_query, .first_row = judged.first_row,
                        .counts = g->collector.words, .kept_count = g->kept_count,
                        .kept = g->keeps ? g->kept : NULL);
}

static uint64_t count_bytes(const struct search *search)
{
    return (search->queries.rows.count + 1) * sizeof(uint32_t);
}

void gatherer_restart(struct run *run, struct gatherer *g, bool keeps)
{
    g->keeps = keeps;
    g->collector.finds = keeps ? FINDS_PAIRS : FINDS_COUNTS;
    g->most_kept = 0;
    run_fill(run, g->collector.words, 0, 0, count_bytes(g->search));
    run_fill(run, g->kept_count, 0, 0, sizeof(uint32_t));
}

struct gatherer gatherer_new(struct run *run, const struct search *search, uint64_t most_pairs)
{
    const struct device *device = run->device;
    const uint64_t room = min_u64(device->max_buffer_bytes / PAIR_BYTES, INT32_MAX);
    struct gatherer g = {{take, .enough = INT64_MAX},
                         search,
                         elementwise_of(device, (struct program){&source_search_radius}, 1, 1024),
                         .capacity = FIRST_CAPACITY,
                         .most_pairs = min_u64(most_pairs, room)};
    g.collector.words = run_scratch(run, count_bytes(search));
    g.kept_count = run_scratch(run, sizeof(uint32_t));
    g.kept = run_scratch(run, g.capacity * PAIR_BYTES);
    gatherer_restart(run, &g, most_pairs > 0);
    return g;
}
