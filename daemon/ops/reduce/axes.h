/* reduce along several axes, but not all. The op eval does it, by way of a copy with those axes
 * last. */
#pragma once

#include "daemon/runtime/call.h"

/* Sets a bit for each axis that is reduced. */
int reduce_axes(const struct gc_reduce_args *args, unsigned *axes, struct gc_error *err);

void reduce_several_axes(struct run *run, const struct call *call, unsigned axes);
