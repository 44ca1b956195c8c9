#include "daemon/ops/reduce/axes.h"
#include "daemon/ops/reduce/pass.h"

enum result_type { AS_INPUT, AS_MAGNITUDE, AS_TOTAL, AS_INDEX, AS_REAL };

static const struct {
    enum result_type type;
    bool takes_empty;
    int flops; /* for each value */
} ops[GC_REDUCE_OP_COUNT] = {
    [GC_SUM] = {AS_TOTAL, true, 1},         [GC_MIN] = {AS_INPUT, false, 1},
    [GC_MAX] = {AS_INPUT, false, 1},        [GC_ARGMIN] = {AS_INDEX, false, 1},
    [GC_ARGMAX] = {AS_INDEX, false, 1},     [GC_MEAN] = {AS_REAL, false, 1},
    [GC_VAR] = {AS_REAL, false, 3},         [GC_STD] = {AS_REAL, false, 3},
    [GC_COUNT] = {AS_INDEX, true, 0},       [GC_RMS] = {AS_REAL, false, 2},
    [GC_MAXABS] = {AS_MAGNITUDE, false, 1},
};

static enum gc_dtype result_dtype(enum result_type type, enum gc_dtype input)
{
    const char kind = gc_dtype_kind(input);
    const enum gc_dtype dtypes[] = {
        [AS_INPUT] = input,
        [AS_MAGNITUDE] = kind == 'i' ? gc_dtype_find('u', gc_dtype_size(input)) : (int)input,
        [AS_TOTAL] = kind == 'f'   ? GC_FLOAT64
                     : kind == 'u' ? GC_UINT64
                                   : GC_INT64,
        [AS_INDEX] = GC_INT64,
        [AS_REAL] = GC_FLOAT64,
    };
    return dtypes[type];
}

static int reduce_check(struct plan *plan, struct gc_error *err)
{
    const struct gc_reduce_args *args = &plan->args->reduce;
    const struct gc_layout input = gc_layout_logical(&args->input.layout);
    uint64_t length = 1, shape[GC_MAX_DIMS];
    unsigned axes;
    int ndim = 0;
    if (reduce_axes(args, &axes, err) < 0)
        return err->code;
    for (int axis = 0; axis < input.ndim; axis++)
        if (axes >> axis & 1)
            length *= input.shape[axis];
        else
            shape[ndim++] = input.shape[axis];

    snprintf(plan->flavour, sizeof plan->flavour, args->axis == GC_UNSET ? "whole" : "axis%d",
             input.ndim ? (int)((args->axis % input.ndim + input.ndim) % input.ndim) : 0);
    const struct reduce_shape stored = reduce_shape_of(args);
    plan->streamable = !stored.copies_input && !stored.maps_places && !stored.skips_padding &&
                       !(args->axes.count && ndim);
    plan->adds_in_fp64 = plan->writes_once = true;
    plan->needs_fp64 =
        input.dtype == GC_FLOAT64 && (args->skip_nan || (args->ops & ~(OP(SUM) | OP(MEAN))));
    plan->bytes = (double)gc_layout_bytes(&input);
    for (int op = 0; op < GC_REDUCE_OP_COUNT; op++) {
        if (!(args->ops >> op & 1))
            continue;
        if (length == 0 && !ops[op].takes_empty)
            return gc_fail(err, GC_ERR_INVALID, "%s needs at least one value, but input is %s",
                           gc_method_reduce.outputs[op], gc_shape_text(&input).text);
        plan_output(plan, op, result_dtype(ops[op].type, input.dtype), ndim, shape);
        plan->flops += ops[op].flops * (double)gc_layout_count(&input);
    }
    return 0;
}

static void reduce_run(struct run *run, const struct call *call)
{
    const struct gc_reduce_args *args = &call->plan->args->reduce;
    unsigned axes;
    if (args->axes.count && reduce_axes(args, &axes, run->err) == 0 &&
        __builtin_popcount(axes) < gc_layout_logical(&args->input.layout).ndim)
        reduce_several_axes(run, call, axes);
    else
        reduction_run(run, call);
}

static const struct variant *const variants[] = {
    &reduce_wide.variant,    &reduce_lanes.variant,
    &reduce_plain.variant,   &reduce_interleaved.variant,
    &reduce_tree.variant,    &reduce_shuffle.variant,
    &reduce_builtin.variant, NULL};
static const struct family reduce_family = {"reduce", variants, reduce_features};

const struct op op_reduce = {&gc_method_reduce, &reduce_family, reduce_check, reduce_run,
                             &reduce_test};
