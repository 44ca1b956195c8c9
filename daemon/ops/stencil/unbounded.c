/* Values near the ends of a type's range, which the variants' own kernels know nothing of. */
#include "daemon/ops/stencil/tiles.h"

#include <math.h>

void stencil_refuse_inexact(struct run *run, const struct call *call)
{
    const enum gc_dtype dtype = call->in[0].layout->dtype;
    if ((dtype != GC_INT64 && dtype != GC_UINT64) ||
        !range_is_exceeded(run, (struct range){0, 0x1p53}, dtype, call->in[0].buffer,
                           gc_layout_count(call->in[0].layout)))
        return;
    /* What was found may be in the padding of bricks. */
    struct stencil_work s = stencil_describe(run, call, &source_stencil_plain, true);
    s.fields *= s.inputs;
    stencil_define_vector(&s, 1, false);
    int32_t found;
    struct buffer *flag = run_scratch(run, sizeof found);
    run_fill(run, flag, 0, 0, sizeof found);
    FOR_STEPS (step, run, .total = stencil_set_tile(&s, (uint64_t[]){1, 1, 1}),
               .granule = PLAIN_GROUP, .bytes = 16) {
        s.arg.first = step.first;
        s.arg.end = step.first + step.count;
        RUN_LAUNCH(run, &s.program, &kernel_find_inexact, ceil_div(step.count, PLAIN_GROUP),
                   PLAIN_GROUP, .in = call->in[0].buffer, .found = flag, .stencil = s.arg);
    }
    run_read(run, &found, flag, 0, sizeof found);
    if (found)
        run_fail(run, GC_ERR_INVALID, "input has an integer past 2^53, which float64 would round");
}

void stencil_redo_out_of_range(struct run *run, const struct stencil_work *done)
{
    const struct call *call = done->call;
    const struct gc_layout *input = call->in[0].layout;
    const uint64_t count = gc_layout_count(input);
    uint64_t stamp;
    run_read(run, &stamp, done->not_finite, 0, sizeof stamp);
    const bool not_finite = stamp == done->arg.stamp;
    const bool redoes_all = run->device->flushes_denormals &&
                            range_is_exceeded(run, (struct range){done->safe.low, INFINITY},
                                              input->dtype, call->in[0].buffer, count);
    /* Most such answers come from a NaN in the input, and are right. */
    if (!redoes_all && !(not_finite && range_is_exceeded(run, (struct range){0, done->safe.high},
                                                         input->dtype, call->in[0].buffer, count)))
        return;
    struct stencil_work s = stencil_describe(run, call, &source_stencil_unbounded, true);
    stencil_define_vector(&s, 1, false);
    FOR_STEPS (step, run, .total = stencil_set_tile(&s, (uint64_t[]){1, 1, 1}),
               .granule = PLAIN_GROUP, .most = range_most_operations(run->device) / 64,
               .flops = 1000) {
        s.arg.first = step.first;
        s.arg.end = step.first + step.count;
        RUN_LAUNCH(run, &s.program, &kernel_stencil_unbounded, ceil_div(step.count, PLAIN_GROUP),
                   PLAIN_GROUP, .in = call->in[0].buffer, .out = call->out[0].buffer,
                   .stencil = s.arg, .redoes_all = redoes_all);
    }
}
