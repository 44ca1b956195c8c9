/* The screen as a product in float, by way of local memory. */
#include "daemon/ops/search/screen.h"

#define GROUP 256
#define LANES 16
#define SLICE 8
#define FEWEST_EACH 4 /* queries to a work-item */

static void tiled_prepare(struct run *run, struct searcher *s)
{
    struct screener *c = s->state;
    const bool has_few = s->search.queries.rows.count <= (uint64_t)GROUP / LANES * FEWEST_EACH;
    const uint64_t each = has_few || run->device->has_few_registers ? FEWEST_EACH : 2 * FEWEST_EACH;
    c->kernel = &kernel_screen_tiled;
    c->loop = (struct main_loop){round_up(s->search.queries.columns, SLICE), GROUP / LANES * each,
                                 TILE_ROWS, GROUP, 1};
    c->program = screen_program(run, s, &source_search_tiled);
    program_define(&c->program, OPTION_GROUP, GROUP);
    program_define(&c->program, OPTION_EACH, each);
    program_define(&c->program, OPTION_SLICE, SLICE);
    program_define(&c->program, OPTION_TILE, TILE_ROWS);
    screener_prepare(run, s, c);
}

const struct search_variant search_tiled = {
    .variant =
        {
            .name = "tiled",
            .help = "for GPUs: screens with a float32 product, from local memory",
            .knobs = {[KNOB_SEGMENT] = {"segment", {1024, 256, 512, 2048}}},
            .arithmetic = IN_FLOAT32,
            .group_size = GROUP,
            .local_bytes = 17 * KIB,
            .unsupported = search_product_unsupported,
        },
    .screen = SCREEN_PRODUCT,
    .is_for_gpus = true,
    .lanes = LANES,
    .state_bytes = sizeof(struct screener),
    .prepare = tiled_prepare,
    .search = screener_search,
};
