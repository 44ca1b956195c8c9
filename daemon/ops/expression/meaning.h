/* From the text of a request of eval to its graph. */
#pragma once

#include "daemon/ops/expression/graph.h"

#define MAX_SOURCES (GC_MAX_INPUTS + GC_MAX_NUMBERS)
#define MAX_RESULTS (GC_MAX_OUTPUTS + MAX_SOURCES)

struct meaning {
    int result_count;
    /* The outputs, in order, and then whatever else carries over from step to step. */
    struct result {
        const struct node *node;
        int carried_to; /* the `input` of a node, or -1 */
        /* A follower is what its leader was a step ago, so no pass writes it. */
        const struct result *leader, *follower;
    } results[MAX_RESULTS];
    int output_count;
    struct gc_number
        numbers[GC_MAX_NUMBERS]; /* an integer that steps on by a float has become one */
    struct graph graph;
};

/* *out is for the caller to free. */
int meaning_of(const struct gc_eval_args *args, struct meaning **out, struct gc_error *err);
