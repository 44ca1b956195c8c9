/* The passes over memory that an expression takes. Whatever can be worked out at the same time,
 * over the same cells, is one pass. */
#pragma once

#include "daemon/ops/expression/meaning.h"
#include "kernels.h"

#define MAX_PASSES 32

/* What a pass writes: a result, or else a node that is then in memory. */
struct target {
    const struct node *node;
    int result;               /* or -1 */
    const struct node *cells; /* which the pass works out for it */
    int unrolled_axes;        /* the first few of those, whose cells are all done at once */
};

struct fused_pass {
    int level;
    const char *reason;
    const struct node *by_reduce; /* if not NULL, all that the pass is */
    struct shape domain;          /* with no axis of one cell, unless that is the only axis */
    int target_count;
    struct target targets[PASS_TARGETS];
};

struct passes {
    int count;
    struct fused_pass list[MAX_PASSES]; /* in order */
};

int passes_plan(const struct meaning *meaning, struct passes *out, struct gc_error *err);
