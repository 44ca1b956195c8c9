/* The screen on NVIDIA's tensor cores, by lone warps. */
#include "daemon/ops/search/tensor_cores.h"

enum { KNOB_TILES = KNOB_SETTLE_GROUP + 1, KNOB_WIDTH, KNOB_WARPS };

static void tensor_prepare(struct run *run, struct searcher *s)
{
    struct tensor_cores *t = tensor_cores_begin(run, s, &source_search_tensor);
    const struct warp_shape shape = {t->assigns ? 2 : s->knobs[KNOB_TILES],
                                     t->assigns ? 4 : s->knobs[KNOB_WIDTH], s->knobs[KNOB_WARPS]};
    t->screener.loop = main_loop_by_warps(&t->screener.program, s->search.queries.columns, shape);
    tensor_cores_prepare(run, s);
}

static const char *tensor_unsupported(const struct plan *plan, const struct device *device)
{
    return device->ptx_level < 80 ? "it needs an NVIDIA GPU of compute capability 8.0 or later"
                                  : search_product_unsupported(plan, device);
}

const struct search_variant search_tensor = {
    .variant =
        {
            .name = "tensor",
            .help = "screens on NVIDIA's tensor cores",
            .knobs = {TENSOR_CORE_KNOBS, [KNOB_TILES] = {"tiles", {4, 2, 3}},
                      [KNOB_WIDTH] = {"width", {2, 4}}, [KNOB_WARPS] = {"warps", {4, 2, 8}}},
            .arithmetic = ON_TENSOR_CORES,
            .unsupported = tensor_unsupported,
        },
    .screen = SCREEN_TENSOR,
    .is_for_gpus = true,
    .state_bytes = sizeof(struct tensor_cores),
    .prepare = tensor_prepare,
    .search = tensor_cores_search,
};
