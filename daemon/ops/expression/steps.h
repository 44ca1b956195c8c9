/* Running a script: its buffers, and each pass of each step. */
#pragma once

#include "daemon/ops/expression/script.h"
#include "daemon/ops/expression/variant.h"

void steps_run(struct run *run, const struct call *call, const struct gc_eval_args *args);
