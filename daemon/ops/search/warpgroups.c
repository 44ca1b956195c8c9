/* The screen on an H100's tensor cores, by warpgroups. */
#include "daemon/ops/search/tensor_cores.h"

enum { KNOB_WARPGROUPS = KNOB_SETTLE_GROUP + 1, KNOB_SLAB, KNOB_STAGES, KNOB_WIDE_STAGES };

static void warpgroups_prepare(struct run *run, struct searcher *s)
{
    struct tensor_cores *t = tensor_cores_begin(run, s, &source_search_warpgroups);
    const uint64_t columns = s->search.queries.columns;
    const bool is_wide = columns > MOST_HELD_COLUMNS && columns <= MOST_CACHED_COLUMNS;
    const struct warpgroup_shape shape = {1, 1, s->knobs[KNOB_WARPGROUPS], s->knobs[KNOB_SLAB],
                                          s->knobs[is_wide ? KNOB_WIDE_STAGES : KNOB_STAGES]};
    t->screener.loop = main_loop_by_warpgroups(&t->screener.program, columns, shape);
    tensor_cores_prepare(run, s);
}

static const char *search_warpgroups_unsupported(const struct plan *plan,
                                                 const struct device *device)
{
    const char *reason = warpgroups_unsupported(device);
    return reason ? reason : search_product_unsupported(plan, device);
}

const struct search_variant search_warpgroups = {
    .variant =
        {
            .name = "warpgroups",
            .help = "screens on an H100's tensor cores, from local memory",
            .knobs = {TENSOR_CORE_KNOBS, [KNOB_WARPGROUPS] = {"warpgroups", {4, 3}},
                      [KNOB_SLAB] = {"slab", {4, 3, 2}}, [KNOB_STAGES] = {"stages", {4, 2, 3, 6}},
                      [KNOB_WIDE_STAGES] = {"wide_stages", {2, 3, 4}}},
            .arithmetic = ON_TENSOR_CORES,
            .unsupported = search_warpgroups_unsupported,
            .extension = WARPGROUP_EXTENSION,
        },
    .screen = SCREEN_TENSOR,
    .is_for_gpus = true,
    .state_bytes = sizeof(struct tensor_cores),
    .prepare = warpgroups_prepare,
    .search = tensor_cores_search,
};
