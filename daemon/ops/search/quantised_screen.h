/* What the screens from bytes share, which is mostly when to hand over to a finer one. The
 * kernels' half is kernels/search/bytes.h. */
#pragma once

#include "daemon/ops/search/screen.h"

#define QUANTISED_COLUMNS 16 /* rows are padded to a multiple of this */

/* For a variant whose state is a screener, once that has its program, kernel and loop. */
void quantised_prepare(struct run *run, struct searcher *searcher);

const char *quantised_unsupported(const struct plan *plan, const struct device *device);

#define QUANTISED_KNOBS [KNOB_SEGMENT] = {"segment", {512, 256, 1024, 2048}}
