/* For inputs in bricks or in F order on a CPU, where rows could only read them a cell at a time. */
#include "daemon/ops/expression/steps.h"
#include "daemon/ops/reblock/reblock.h"

double turned_bytes(const struct gc_eval_args *args)
{
    double bytes = 0;
    for (int i = 0; i < args->array_count; i++) {
        const struct gc_layout *layout = &args->arrays[i].layout;
        if (layout->bricks || layout->column_major)
            bytes += (double)gc_layout_bytes(layout);
    }
    return bytes;
}

static const char *turned_unsupported(const struct plan *plan, const struct device *device)
{
    return turned_bytes(&plan->args->eval) > 0 ? needs_cpu(plan, device)
                                               : "no input is in bricks or in F order";
}

static void run_turned(struct run *run, const struct call *call)
{
    struct gc_eval_args args = call->plan->args->eval;
    struct call in_rows = *call;
    struct gc_layout outputs[GC_MAX_OUTPUTS];
    in_rows.variant = &expression_rows.variant;
    for (int i = 0; i < args.array_count; i++)
        if (call->in[i].layout->bricks || call->in[i].layout->column_major)
            in_rows.in[i] = reblock_to_rows(run, call->in[i], &args.arrays[i].layout);
    for (int i = 0; i < GC_MAX_OUTPUTS; i++)
        if (call->out[i].layout && call->out[i].layout->bricks) {
            outputs[i] = gc_layout_logical(call->out[i].layout);
            in_rows.out[i] =
                (struct view){&outputs[i], run_scratch(run, gc_layout_bytes(&outputs[i]))};
        }
    steps_run(run, &in_rows, &args);
    for (int i = 0; i < GC_MAX_OUTPUTS; i++) {
        const struct gc_layout *bricked = call->out[i].layout;
        if (!bricked || !bricked->bricks)
            continue;
        union gc_args cut = {.reblock = {{{GC_NAMED}, outputs[i]}}};
        memcpy(cut.reblock.block, bricked->shape + bricked->ndim - 3, sizeof cut.reblock.block);
        call_op(run, &op_reblock, &cut, &in_rows.out[i], &call->out[i].buffer);
    }
}

const struct expression_variant expression_turned = {
    {"turned", "for CPUs: copies bricks and F order to row-major, runs rows, and copies back",
     .arithmetic = IN_FLOAT32, .unsupported = turned_unsupported},
    .run = run_turned};
