/* All that is worked out from a request of eval before it runs. */
#pragma once

#include "daemon/ops/expression/generate.h"

struct script {
    _Atomic int refs;
    struct gc_eval_args args; /* a copy, which does not say where the arrays are */
    struct meaning *meaning;
    struct passes passes;
    /* What carries over may lie in another order after the first step, so the later ones have their
     * own. */
    struct stage {
        struct gc_layout inputs[GC_MAX_INPUTS];
        struct generated *code; /* for each pass */
    } stages[2];
    struct generated *fused; /* FUSED_STEPS of the later ones as one pass, unless: */
    const char *why_not_fused;
    char text[];
};

/* Equal requests share one, which must not be changed. *out needs script_unref, even after a
 * failure. Any thread. */
int script_of(const struct gc_eval_args *args, struct script **out, struct gc_error *err);
void script_unref(struct script **script);
#define AUTO_SCRIPT __attribute__((cleanup(script_unref)))
