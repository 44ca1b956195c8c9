#include "daemon/ops/reduce/axes.h"

#include "daemon/ops/reduce/shape.h"

#include <inttypes.h>

#define MOST_AXES 7

int reduce_axes(const struct gc_reduce_args *args, unsigned *axes, struct gc_error *err)
{
    const struct gc_layout input = gc_layout_logical(&args->input.layout);
    const uint64_t count = args->axis == GC_UNSET ? args->axes.count : 1;
    *axes = count ? 0 : (1U << input.ndim) - 1;
    for (uint64_t i = 0; i < count; i++) {
        const int64_t axis = args->axis == GC_UNSET ? args->axes.values[i] : args->axis;
        if (axis < -input.ndim || axis >= input.ndim)
            return gc_fail(err, GC_ERR_INVALID, "axis %" PRId64 " is out of range for shape %s",
                           axis, gc_shape_text(&input).text);
        const unsigned bit = 1U << (axis + input.ndim) % input.ndim;
        if (*axes & bit)
            return gc_fail(err, GC_ERR_INVALID, "axis %" PRId64 " is given twice", axis);
        *axes |= bit;
    }
    if (count > 1 && (args->ops & WHERE_OPS))
        return gc_fail(err, GC_ERR_INVALID, "argmin and argmax take one axis, or none");
    if (count > 1 && input.ndim > MOST_AXES)
        return gc_fail(err, GC_ERR_INVALID, "a list of axes takes an array of up to %d", MOST_AXES);
    return 0;
}

void reduce_several_axes(struct run *run, const struct call *call, unsigned axes)
{
    const struct gc_reduce_args *asked = &call->plan->args->reduce;
    union gc_args args = {
        .eval = {.steps = 1, .array_count = 1, .arrays = {asked->input}, .array_names = {"x"}}};
    struct buffer *out[GC_MAX_OUTPUTS] = {0};
    char text[GC_MAX_EXPRESSION_BYTES] = "";
    for (int op = 0, count = 0; op < GC_REDUCE_OP_COUNT; op++) {
        const char *name = gc_method_reduce.outputs[op];
        if (!(asked->ops >> op & 1))
            continue;
        gc_append(text, sizeof text, "%s = %s(x, axis=(", name, name);
        for (unsigned left = axes; left; left &= left - 1)
            gc_append(text, sizeof text, "%d,", __builtin_ctz(left));
        gc_append(text, sizeof text, "), ddof=%" PRId64 ", skip_nan=%s);", asked->ddof,
                  asked->skip_nan ? "True" : "False");
        gc_append(args.eval.outputs[count], GC_WORD_SIZE, "%s", name);
        out[count++] = call->out[op].buffer;
    }
    args.eval.expression = (struct gc_span){text, strlen(text)};
    call_op(run, &op_eval, &args, call->in, out);
}
