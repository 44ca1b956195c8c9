/* The screen from bytes, on a GPU. */
#include "daemon/ops/search/quantised_screen.h"

#define GROUP 128

static void prepare(struct run *run, struct searcher *s)
{
    struct screener *c = s->state;
    const uint64_t queries = s->search.queries.rows.count, block = queries > 4   ? 16
                                                                   : queries > 1 ? 4
                                                                                 : 1;
    c->kernel = &kernel_screen_quantised;
    c->loop = (struct main_loop){round_up(s->search.queries.columns, QUANTISED_COLUMNS), block,
                                 WARP, GROUP, GROUP / WARP};
    c->program = screen_program(run, s, &source_search_quantised);
    program_define(&c->program, OPTION_GROUP, GROUP);
    quantised_prepare(run, s);
}

const struct search_variant search_quantised = {
    .variant =
        {
            .name = "quantised",
            .help = "for GPUs: screens with a product of bytes",
            .knobs = {QUANTISED_KNOBS},
            .arithmetic = IN_INT8,
            .group_size = GROUP,
            .unsupported = quantised_unsupported,
        },
    .screen = SCREEN_QUANTISED,
    .is_for_gpus = true,
    .lanes = WARP,
    .state_bytes = sizeof(struct screener),
    .prepare = prepare,
    .search = screener_search,
};
