/* The screen as a product, in ordinary registers. */
#include "daemon/ops/search/screen.h"

static void product_prepare(struct run *run, struct searcher *s)
{
    screener_prepare_in_registers(run, s, &source_search_product);
}

const struct search_variant search_product = {
    .variant =
        {
            .name = "product",
            .help = "screens with a float32 product",
            .knobs = {[KNOB_SEGMENT] = {"segment", {1024, 512, 2048}}},
            .arithmetic = IN_FLOAT32,
            .unsupported = search_product_unsupported,
        },
    .screen = SCREEN_PRODUCT,
    .state_bytes = sizeof(struct screener),
    .prepare = product_prepare,
    .search = screener_search,
};
