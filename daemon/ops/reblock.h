#pragma once

#include "daemon/ops/run.h"

/* An input in bricks or F order, copied to row-major scratch. Updates `layout` to match. */
struct buffer *reblock_to_rows(struct run *run, struct gc_layout *layout, struct buffer *input);

/* The variant whose probes vouch for that, and for turn.h. */
const struct variant *reblock_copier(const struct device *device);
