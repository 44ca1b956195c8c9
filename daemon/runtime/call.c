#include "daemon/runtime/call.h"

#include "daemon/tuning/tuning.h"

struct call call_of(const struct plan *plan)
{
    struct call call = {plan};
    struct gc_input inputs[GC_MAX_INPUTS];
    const int count = gc_method_inputs(plan->op->method, (union gc_args *)plan->args, inputs);
    for (int i = 0; i < count; i++)
        if (inputs[i].array->place.form)
            call.in[i].layout = &inputs[i].array->layout;
    for (int i = 0; i < GC_MAX_OUTPUTS; i++)
        if (plan->outputs[i].made)
            call.out[i].layout = &plan->outputs[i].layout;
    return call;
}

void call_choose(struct call *call, const struct variant *variant, struct tuning *tuning)
{
    for (const struct variant *const *next = call->plan->op->family->variants; *next && !variant;
         next++)
        if (crossovers_prefer(&tuning->crossovers, call->plan, *next))
            variant = *next;
    call->variant = variant;
    if (variant)
        tuning_knobs(tuning, call->plan, variant, call->knobs);
}

static uint64_t shapes_key(const struct call *call)
{
    uint64_t key = step_key_add((uintptr_t)call->plan->op, (uintptr_t)call->variant);
    for (int i = 0; i < GC_MAX_INPUTS; i++) {
        const struct gc_layout *layout = call->in[i].layout;
        if (!layout)
            continue;
        key = step_key_add(key, 4 * layout->dtype + 2 * layout->column_major + layout->bricks);
        for (int axis = 0; axis < layout->ndim; axis++)
            key = step_key_add(key, floor_pow2(layout->shape[axis]));
    }
    return key;
}

void call_run(struct run *run, const struct call *call)
{
    if (!run_makes_pass(run, 0) || plan_output_bytes(call->plan) == 0)
        return;
    const uint64_t outer_key = run->shapes_key;
    run->shapes_key = shapes_key(call);
    call->plan->op->run(run, call);
    run->shapes_key = outer_key;
}

struct buffer *call_size_output(struct run *run, const struct call *call, int index,
                                uint64_t length)
{
    struct buffer *buffer =
        run_scratch(run, length * gc_dtype_size(call->out[index].layout->dtype));
    run->sized[index] = (struct sized_output){buffer, length};
    return buffer;
}

uint64_t call_workspace_bytes(struct call call, struct tuning *tuning)
{
    if (!call.variant || call.plan->passes_through)
        return 0;
    struct remarks remarks = {0};
    struct gc_error failed = {GC_ERR_CANCELLED};
    struct run run = {(struct device *)tuning->record.device, .tuning = tuning, .is_sizing = true,
                      .remarks = &remarks, .err = &failed};
    for (int i = 0; i < GC_MAX_INPUTS; i++)
        call.in[i].buffer = call.in[i].layout && !call.in[i].stream ? run_buffer(&run, 0) : NULL;
    for (int i = 0; i < GC_MAX_OUTPUTS; i++)
        call.out[i].buffer = call.out[i].layout ? run_buffer(&run, 0) : NULL;
    call_run(&run, &call);
    run_fini(&run);
    return run.most_scratch_bytes;
}

void call_op(struct run *run, const struct op *op, const union gc_args *args, const struct view *in,
             struct buffer *const *out)
{
    struct plan plan = {op, args};
    struct gc_error err;
    if (op->check(&plan, &err) < 0) {
        run_fail(run, err.code, "%s", err.message);
        return;
    }
    struct call call = call_of(&plan);
    for (int i = 0; i < GC_MAX_INPUTS; i++)
        if (call.in[i].layout)
            call.in[i] = in[i];
    for (int i = 0; i < GC_MAX_OUTPUTS; i++)
        if (call.out[i].layout)
            call.out[i].buffer = out[i];
    call_choose(&call, NULL, run->tuning);
    if (!call.variant) {
        run_fail(run, GC_ERR_UNSUPPORTED, "no variant of %s runs on %s", op->method->name,
                 run->device->id);
        return;
    }
    const bool counted_rounds = run->counts_rounds;
    run->counts_rounds = true; /* the progress is the caller's */
    const double spared_bytes = run->remarks->spared_bytes,
                 spared_flops = run->remarks->spared_flops;
    call_run(run, &call);
    run->remarks->spared_bytes = spared_bytes;
    run->remarks->spared_flops = spared_flops;
    run->counts_rounds = counted_rounds;
}
