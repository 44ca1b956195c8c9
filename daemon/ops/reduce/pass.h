/* What the variants of reduce share: all but the first pass. The
 * kernels' half is kernels/reduce/pass.h and subgroup.h. */
#pragma once

#include "daemon/ops/primitives/addressing.h"
#include "daemon/ops/reduce/shape.h"
#include "daemon/runtime/call.h"

/* The most values in one lane of an accumulator, and summaries merged one after another. */
#define ACCUMULATOR_LIMIT 1024

struct reduction {
    const struct call *call;
    struct program program;
    struct pass pass; /* the first */
    struct index_map map;
    bool maps_output, may_rescale;
    size_t element_bytes, summary_bytes;
    int merge;
    uint64_t group_size;

    struct buffer *in, *flags;
    struct buffer *out[GC_REDUCE_OP_COUNT];
    double bytes;
    struct buffer *totals; /* if the axis comes in pieces: the summaries of those before */
    uint64_t first_row;
    bool is_last;
};

struct reduce_variant {
    struct variant variant;
    const struct kernel_source *source;
    /* Called for each piece of the input, with all filled in but the pass's subgroups and parts,
     * `merge` and `group_size`. It sets those, and calls reduction_finish. */
    void (*first_pass)(struct run *run, struct reduction *reduction);
};
extern const struct reduce_variant reduce_wide, reduce_lanes, reduce_plain, reduce_interleaved,
    reduce_tree, reduce_shuffle, reduce_builtin;

void reduction_run(struct run *run, const struct call *call);
struct features reduce_features(const struct plan *plan);

/* Runs the first pass with `kernel`, in groups of `group_size` that hold `group_subgroups`
 * subgroups each, and then merges its parts. */
void reduction_finish(struct run *run, struct reduction *reduction,
                      KERNEL_LIKE(kernel_reduce_subgroups) kernel, uint64_t group_size,
                      uint64_t group_subgroups);
