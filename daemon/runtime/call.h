/* Running an op on views: for a job, or for another op. */
#pragma once

#include "daemon/runtime/run.h"

/* An array as an op sees it. */
struct view {
    const struct gc_layout *layout; /* NULL where there is no array */
    struct buffer *buffer;          /* NULL for an input that is streamed */
    const struct stream *stream;
    struct array
        *array;       /* of a job's resident input, with which an op may leave what it prepares */
    double shrunk_by; /* in a self-test: how many times as large the job's own array is */
};

/* A size that grows with the array. A choice of program goes by this, so that a self-test runs the
 * same programs as its job. */
static inline uint64_t view_full_size(struct view view, uint64_t size)
{
    return view.shrunk_by > 1 ? (uint64_t)((double)size * view.shrunk_by + 0.5) : size;
}

struct call {
    const struct plan *plan;
    const struct variant *variant;
    uint64_t knobs[MAX_KNOBS];
    bool is_named;    /* by the client, or by a benchmark */
    bool may_decline; /* another variant can take over: see RUN_DECLINED */
    struct view in[GC_MAX_INPUTS], out[GC_MAX_OUTPUTS]; /* in the method's order */
};

/* A call of the plan, whose views have their layouts and no buffers yet. */
struct call call_of(const struct plan *plan);

/* Sets the variant, and its tuned knobs. NULL means the one that `auto` tries first. */
void call_choose(struct call *call, const struct variant *variant, struct tuning *tuning);

void call_run(struct run *run, const struct call *call);

/* The buffer of an output that is sized later. It is scratch, which the op must leave standing. */
struct buffer *call_size_output(struct run *run, const struct call *call, int index,
                                uint64_t length);

/* The most scratch that the call holds at once. Any thread.
 *
 * The op runs as if it had failed already, so that it launches nothing, and what it asks
 * run_scratch for is added up. So the figure cannot drift from the code. It leaves out what only
 * unusual data needs, such as room to redo an overflow. */
uint64_t call_workspace_bytes(struct call call, struct tuning *tuning);

/* For an op that needs another. The inputs' layouts are in `args`, and the outputs' are those that
 * a job with those arguments has. */
void call_op(struct run *run, const struct op *op, const union gc_args *args, const struct view *in,
             struct buffer *const *out);
