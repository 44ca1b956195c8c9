/* Copying an array that is in F order. */
#pragma once

#include "daemon/runtime/call.h"

/* `target` is the same array in row-major order, or in bricks. */
void transpose_into(struct run *run, const struct gc_layout *target, const struct buffer *from,
                    struct buffer *to, bool is_progress);

/* An input in row-major order: itself, or scratch. Its layout is kept in `layout`. */
struct view transpose_to_rows(struct run *run, struct view input, struct gc_layout *layout);
