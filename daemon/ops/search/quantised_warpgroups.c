/* The screen from bytes, on an H100's tensor cores. */
#include "daemon/ops/search/quantised_screen.h"

enum { KNOB_WARPGROUPS = KNOB_SEGMENT + 1, KNOB_SLAB, KNOB_STAGES, KNOB_WIDE_STAGES };

static void prepare(struct run *run, struct searcher *s)
{
    struct screener *c = s->state;
    const uint64_t columns = s->search.queries.columns;
    const bool is_wide = columns > 2 * MOST_HELD_COLUMNS && columns <= 2 * MOST_CACHED_COLUMNS;
    const struct warpgroup_shape shape = {1,
                                          1,
                                          s->knobs[KNOB_WARPGROUPS],
                                          s->knobs[KNOB_SLAB],
                                          s->knobs[is_wide ? KNOB_WIDE_STAGES : KNOB_STAGES],
                                          .multiplies_bytes = true};
    c->kernel = &kernel_screen_tensor;
    c->program = screen_program(run, s, &source_search_quantised_warpgroups);
    c->loop = main_loop_by_warpgroups(&c->program, columns, shape);
    quantised_prepare(run, s);
}

static const char *unsupported(const struct plan *plan, const struct device *device)
{
    const char *reason = warpgroups_unsupported(device);
    return reason ? reason : quantised_unsupported(plan, device);
}

const struct search_variant search_quantised_warpgroups = {
    .variant =
        {
            .name = "quantised_warpgroups",
            .help = "screens with a product of bytes, on an H100's tensor cores",
            .knobs = {[KNOB_SEGMENT] = {"segment", {1024, 256, 512, 2048}},
                      [KNOB_WARPGROUPS] = {"warpgroups", {3, 2}},
                      [KNOB_SLAB] = {"slab", {4, 3, 2}},
                      [KNOB_STAGES] = {"stages", {4, 2, 3}},
                      [KNOB_WIDE_STAGES] = {"wide_stages", {2, 3, 4}}},
            .arithmetic = ON_INT8_TENSOR_CORES,
            .unsupported = unsupported,
            .extension = WARPGROUP_EXTENSION,
        },
    .screen = SCREEN_QUANTISED,
    .is_for_gpus = true,
    .state_bytes = sizeof(struct screener),
    .prepare = prepare,
    .search = screener_search,
};
