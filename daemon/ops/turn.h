#pragma once

#include "daemon/ops/run.h"

/* Copies a column-major array, of two axes or more, in row-major order. */
void turn_to_rows(struct run *run, const struct gc_layout *layout, const struct buffer *from,
                  struct buffer *to);
