#include "daemon/ops/probe.h"
#include "daemon/ops/reduce_pass.h"
#include "daemon/ops/reduce_variants.h"

#include <inttypes.h>
#include <math.h>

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
    uint64_t length = gc_layout_count(&input), shape[GC_MAX_DIMS];
    int ndim = 0;
    if (args->axis != GC_UNSET) {
        if (args->axis < -input.ndim || args->axis >= input.ndim)
            return gc_fail(err, GC_ERR_INVALID, "axis %" PRId64 " is out of range for shape %s",
                           args->axis, gc_shape_text(&input).text);
        for (int axis = 0; axis < input.ndim; axis++)
            *(axis == (args->axis + input.ndim) % input.ndim ? &length : &shape[ndim++]) =
                input.shape[axis];
    }

    snprintf(plan->flavour, sizeof plan->flavour, args->axis == GC_UNSET ? "whole" : "axis%d",
             input.ndim ? (int)((args->axis % input.ndim + input.ndim) % input.ndim) : 0);
    const struct reduce_view view = reduce_view_of(args);
    plan->streamable = !view.copies_input && !view.maps_places && !view.skips_padding;
    plan->copy_bytes = view.copies_input ? gc_layout_bytes(&input) : 0;
    plan->may_copy = view.copies_input || view.maps_output;
    plan->needs_fp64 = true;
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

static void expect_column(struct probe *probe, const float *values, uint64_t rows, uint64_t columns,
                          uint64_t column)
{
    const float *x = values + column;
    const double n = (double)rows;
    uint64_t lowest = 0, highest = 0;
    double sum = 0, squares = 0;
    for (uint64_t i = 0; i < rows; i++) {
        lowest = x[i * columns] < x[lowest * columns] ? i : lowest;
        highest = x[i * columns] > x[highest * columns] ? i : highest;
        sum += x[i * columns];
        squares += (double)x[i * columns] * x[i * columns];
    }
    const double min = x[lowest * columns], max = x[highest * columns];
    const double var = squares / n - sum / n * sum / n;
    const double answers[GC_REDUCE_OP_COUNT] = {
        sum, min,       max, (double)lowest,  (double)highest,   sum / n,
        var, sqrt(var), n,   fmax(-min, max), sqrt(squares / n),
    };
    for (int op = 0; op < GC_REDUCE_OP_COUNT; op++)
        probe->expected[op][column] = answers[op];
}

static bool reduce_probe(int index, struct probe *probe)
{
    static const uint64_t cases[][2] = {{17001, 1}, {1027, 3}};
    if (index >= (int)COUNT_OF(cases))
        return false;
    const uint64_t rows = cases[index][0], columns = cases[index][1];
    struct gc_reduce_args *args = &probe->args.reduce;
    args->ops = (1U << GC_REDUCE_OP_COUNT) - 1;
    float *values =
        probe_input(probe, &args->input, (struct gc_layout){.ndim = 2, .shape = {rows, columns}});
    for (uint64_t i = 1; i < rows * columns && columns > 1; i += columns) {
        values[i] -= 4; /* one column is all negative, and the next all positive */
        values[i + 1] += 4;
    }
    for (int op = 0; op < GC_REDUCE_OP_COUNT; op++)
        probe_expect(probe, op, columns);
    for (uint64_t column = 0; column < columns; column++)
        expect_column(probe, values, rows, columns, column);
    probe->tolerance = 1e-10;
    return true;
}

const struct op op_reduce = {&gc_method_reduce, reduce_check, reduce_variants, reduce_probe,
                             .writes_once = true};
