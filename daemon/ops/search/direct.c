/* The screen by the metric itself, in ordinary registers. */
#include "daemon/ops/search/screen.h"

static void direct_prepare(struct run *run, struct searcher *s)
{
    screener_prepare_in_registers(run, s, &source_search_direct);
}

const struct search_variant search_direct = {
    .variant =
        {
            .name = "direct",
            .help = "screens with the metric itself",
            .knobs = {[KNOB_SEGMENT] = {"segment", {1024, 512, 2048}}},
            .arithmetic = IN_FLOAT32,
            .unsupported = search_direct_unsupported,
        },
    .screen = SCREEN_DIRECT,
    .state_bytes = sizeof(struct screener),
    .prepare = direct_prepare,
    .search = screener_search,
};
