/* eval: expressions that are parsed, checked, cut into passes, and written out as kernels.
 * docs/expressions.md is the language. */
#include "daemon/ops/expression/steps.h"

#include <stdio.h>

static int eval_check(struct plan *plan, struct gc_error *err)
{
    const struct gc_eval_args *args = &plan->args->eval;
    AUTO_SCRIPT struct script *script = NULL;
    if (script_of(args, &script, err) < 0)
        return err->code;
    bool carries_over = false;
    for (int i = 0; i < script->meaning->result_count; i++)
        carries_over |= script->meaning->results[i].carried_to >= 0;
    if (args->steps > 1 && !carries_over)
        return gc_fail(err, GC_ERR_INVALID,
                       "no input is given a new value, so all the steps would be the same");
    for (int i = 0; i < script->meaning->output_count; i++) {
        plan->outputs[i].made = true;
        plan->outputs[i].layout = node_layout(script->meaning->results[i].node);
    }
    for (int i = 0; i < script->passes.count; i++) {
        const struct fused_pass *pass = &script->passes.list[i];
        const struct generated *code = &script->stages[0].code[i];
        const struct node *reduced = pass->by_reduce ? pass->by_reduce->operands[0] : NULL;
        const double count = (double)shape_count(reduced ? &reduced->shape : &pass->domain);
        plan->bytes += reduced ? count * (double)gc_dtype_size(reduced->dtype) : code->bytes;
        plan->flops += count * (reduced ? 1 : code->flops);
        plan->needs_fp64 |= code->needs_fp64;
        plan->adds_in_fp64 |= reduced || code->has_totals;
    }
    plan->needs_fp64 |= script->meaning->graph.needs_fp64;
    snprintf(plan->flavour, sizeof plan->flavour, "order%d", (int)args->order);
    plan->repeats = args->steps > 1;
    plan->likely_passes = (double)args->steps;
    return 0;
}

static void eval_run(struct run *run, const struct call *call)
{
    const struct expression_variant *variant = (const struct expression_variant *)call->variant;
    if (variant->run)
        variant->run(run, call);
    else
        steps_run(run, call, &call->plan->args->eval);
}

static struct features eval_features(const struct plan *plan)
{
    const struct gc_layout first = gc_layout_logical(&plan->outputs[0].layout);
    return (struct features){
        {{"bytes", plan->bytes * plan->likely_passes},
         {"step_bytes", plan->bytes},
         {"step_flops", plan->flops},
         {"rows", first.ndim >= 2 ? (double)first.shape[first.ndim - 2] : 1},
         {"columns", first.ndim >= 1 ? (double)first.shape[first.ndim - 1] : 1},
         {"turned_bytes", turned_bytes(&plan->args->eval)}}};
}

static const struct variant *const variants[] = {
    &expression_temporal.variant, &expression_blocks.variant, &expression_turned.variant,
    &expression_rows.variant,     &expression_plain.variant,  NULL};
static const struct family expression_family = {"expression", variants, eval_features};

const struct op op_eval = {&gc_method_eval, &expression_family, eval_check, eval_run};
