/* Copying an array that is in F order. */
#pragma once

#include "daemon/ops/run.h"

/* `target` is the same array in row-major order, or in bricks. */
void turn_into(struct run *run, const struct gc_layout *target, const struct buffer *from,
               struct buffer *to, bool is_progress);

/* An input in row-major order: itself, or scratch. Updates `layout` to match. */
struct buffer *turn_to_rows(struct run *run, struct gc_layout *layout, struct buffer *input);
