#pragma once

#include "daemon/runtime/call.h"

/* An input in row-major order: itself, or a copy in scratch of one in bricks or F order. Its layout
 * is kept in `layout`. */
struct view reblock_to_rows(struct run *run, struct view input, struct gc_layout *layout);
