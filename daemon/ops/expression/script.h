/* All that is worked out from a request of eval before it runs. */
#pragma once

#include "daemon/ops/expression/generate.h"

struct script {
    struct meaning *meaning;
    struct passes passes;
    /* What carries over may lie in another order after the first step, so the later ones have their
     * own. */
    struct stage {
        struct gc_layout inputs[GC_MAX_INPUTS];
        struct generated *code; /* for each pass */
    } stages[2];
};

/* *out needs script_free, even after a failure. */
int script_new(const struct gc_eval_args *args, struct script **out, struct gc_error *err);
void script_free(struct script **script);
#define AUTO_SCRIPT __attribute__((cleanup(script_free)))
