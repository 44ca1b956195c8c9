/* Shaping a band of many rows against a few. The kernels' half is kernels/primitives/band.h. */
#pragma once

#include "daemon/ops/primitives/rows.h"

#define BAND_USUAL_FEW UINT64_C(16)
#define BAND_LOCAL_BYTES (20 * KIB)

/* Defines the program's options for A and that many rows of B, and returns a band's rows.
 * Those of B are taken up to `most_at_once` at a time: BAND_USUAL_FEW, or twice that in float32. */
uint64_t band_define(struct program *program, const struct device *device, enum gc_dtype real,
                     const struct row_set *a, uint64_t b_rows, uint64_t most_at_once);
