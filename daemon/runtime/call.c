#include "daemon/runtime/call.h"

#include "daemon/tuning/self_test.h"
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

/* False if the variant does not build, or fails its self-test. The caller's own self-test is
 * smaller, and so may pick another. */
static bool try_call(struct run *run, struct call *call, const struct variant *variant)
{
    const bool is_real = run_ok(run) && !run->is_outside_budget;
    const uint64_t first_launch = is_real ? queue_launch_count(run->queue) : 0;
    call_choose(call, variant, run->tuning);
    call_run(run, call);
    if (is_real && run->err->code == GC_ERR_UNSUPPORTED) {
        run->err->code = 0;
        return false;
    }
    if (!is_real || !run_ok(run) || !call->plan->op->test ||
        !queue_ran_untested(run->queue, first_launch))
        return true;
    union gc_args args = *call->plan->args;
    struct job job;
    job_init(&job, call->plan->op, &args);
    const struct check check = self_test_job(run, &job, variant, call->knobs);
    if (run_ok(run) && check.status == CHECK_OK)
        queue_excuse_untested(run->queue, first_launch);
    return !run_ok(run) || check.status == CHECK_OK;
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
    const struct remarks before = *run->remarks;
    const bool counted_rounds = run->counts_rounds;
    run->counts_rounds = true; /* the progress is the caller's */
    const struct variant *const *next = op->family->variants;
    while (*next && !(crossovers_prefer(&run->tuning->crossovers, &plan, *next) &&
                      try_call(run, &call, *next)))
        next++;
    if (!*next)
        run_fail(run, GC_ERR_UNSUPPORTED, "no variant of %s gives right answers on %s",
                 op->method->name, run->device->id);
    run->remarks->spared_bytes = before.spared_bytes;
    run->remarks->spared_flops = before.spared_flops;
    run->counts_rounds = counted_rounds;
}
