/* The screen from bytes, on a CPU. */
#include "daemon/ops/search/quantised_screen.h"

#define BLOCK_QUERIES 48
#define TILE 64

static void prepare(struct run *run, struct searcher *s)
{
    struct screener *c = s->state;
    c->kernel = &kernel_screen_quantised_lanes;
    c->loop = (struct main_loop){round_up(s->search.queries.columns, QUANTISED_COLUMNS),
                                 BLOCK_QUERIES, TILE, 1, 1};
    c->program = screen_program(run, s, &source_search_quantised_lanes);
    quantised_prepare(run, s);
}

static const char *unsupported(const struct plan *plan, const struct device *device)
{
    return device->is_gpu ? needs_cpu(plan, device) : quantised_unsupported(plan, device);
}

const struct search_variant search_quantised_lanes = {
    .variant =
        {
            .name = "quantised_lanes",
            .help = "for CPUs: screens with a product of bytes, a row to each lane",
            .knobs = {QUANTISED_KNOBS},
            .arithmetic = IN_INT8,
            .unsupported = unsupported,
        },
    .screen = SCREEN_QUANTISED,
    .state_bytes = sizeof(struct screener),
    .prepare = prepare,
    .search = screener_search,
};
