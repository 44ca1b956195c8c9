/* Running a script: its buffers, and each pass of each step. */
#pragma once

#include "daemon/ops/expression/script.h"
#include "daemon/runtime/call.h"

struct expression_variant {
    struct variant variant;
    bool is_plain; /* it asks nothing special of the compiler */
};

void steps_run(struct run *run, const struct call *call, const struct script *script);
