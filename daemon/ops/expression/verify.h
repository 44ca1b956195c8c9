/* The check of a generated program, after its first launch: the host works out some of the same
 * cells from the same data. */
#pragma once

#include "daemon/ops/expression/variant.h"

/* A pass as it was run. */
struct launched {
    const struct graph *graph;
    const struct fused_pass *pass;
    const struct generated *code;
    const struct gc_layout *inputs;
    struct tiled_pass tiled;
    struct buffer *sources[PASS_SOURCES], *targets[PASS_TARGETS];
};

/* Fails the run with GC_ERR_DEVICE if the answers differ by more than rounding can explain. */
void verify_pass(struct run *run, const struct launched *launched);

/* Some cells of each field that a pass of several steps wrote, as scratch. The second fails the run
 * unless the fields still have them, and returns false if they are all 0, which proves nothing. */
const float *sample_fields(struct run *run, const struct launched *launched);
bool verify_fields(struct run *run, const struct launched *launched, const float *sample);
