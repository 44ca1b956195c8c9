/* The self-test of reduce. */
#include "daemon/tuning/test_case.h"

#include <math.h>

static bool reduce_example(int index, union gc_args *args)
{
    args->reduce =
        (struct gc_reduce_args){index == 0 ? TEST_ARRAY(2, {17001, 1}) : TEST_ARRAY(2, {1027, 3}),
                                .ops = (1U << GC_REDUCE_OP_COUNT) - 1};
    return index < 2;
}

static void reduce_shrink(struct test_case *test)
{
    test->args.reduce.axes.count = 0; /* eval checks its own programs */
    struct gc_reduce_args *args = &test->args.reduce;
    test_shrink_layout(&args->input.layout, NULL, (uint64_t[]){1, 1});
    const bool is_float = gc_dtype_kind(args->input.layout.dtype) == 'f';
    test->in[0].has_nans = args->skip_nan && is_float;
    test->in[0].has_one_sign = is_float;
    args->ddof = 0;
}

/* The values that give one cell of the outputs. */
struct slice {
    uint64_t first, length, stride;
};

static void summarise(const struct test_input *input, struct slice slice,
                      double answers[GC_REDUCE_OP_COUNT])
{
    double count = 0, sum = 0, squares = 0, min = NAN, max = NAN, argmin = -1, argmax = -1;
    for (uint64_t i = 0; i < slice.length; i++) {
        const double x =
            test_value(input, test_stored_index(&input->layout, slice.first + i * slice.stride));
        if (isnan(x))
            continue;
        argmin = x >= min ? argmin : (double)i;
        argmax = x <= max ? argmax : (double)i;
        min = fmin(min, x);
        max = fmax(max, x);
        count++;
        sum += x;
        squares += x * x;
    }
    const double mean = sum / count, var = count > 0 ? fmax(squares / count - mean * mean, 0) : NAN;
    const double all[GC_REDUCE_OP_COUNT] = {
        [GC_SUM] = sum,
        [GC_MIN] = min,
        [GC_MAX] = max,
        [GC_ARGMIN] = argmin,
        [GC_ARGMAX] = argmax,
        [GC_MEAN] = mean,
        [GC_VAR] = var,
        [GC_STD] = sqrt(var),
        [GC_COUNT] = count,
        [GC_MAXABS] = fmax(-min, max),
        [GC_RMS] = sqrt(squares / count),
    };
    memcpy(answers, all, sizeof all);
}

static int reduce_verify(const struct test_case *test, struct gc_error *err)
{
    const struct gc_reduce_args *args = &test->args.reduce;
    const struct gc_layout logical = gc_layout_logical(&args->input.layout);
    struct slice slice = {0, gc_layout_count(&logical), 1};
    if (args->axis != GC_UNSET) {
        const int axis = (int)(args->axis + logical.ndim) % logical.ndim;
        slice.length = logical.shape[axis];
        for (int later = axis + 1; later < logical.ndim; later++)
            slice.stride *= logical.shape[later];
    }
    const uint64_t cells = gc_layout_count(&test->out[__builtin_ctzll(args->ops)].layout);
    FOR_SAMPLE (cell, cells, TEST_CELLS / (slice.length + 16)) {
        double answers[GC_REDUCE_OP_COUNT];
        slice.first = cell / slice.stride * slice.stride * slice.length + cell % slice.stride;
        summarise(&test->in[0], slice, answers);
        for (int op = 0; op < GC_REDUCE_OP_COUNT; op++) {
            /* The host's variance may have cancelled, and a root magnifies that. */
            const double tolerance = (op == GC_STD ? 1e-6 : 1e-9) * (1 + fabs(answers[op]));
            if (test->out[op].bytes &&
                test_expect(&test->out[op], cell, answers[op], tolerance, err) < 0)
                return err->code;
        }
    }
    return 0;
}

const struct op_test reduce_test = {reduce_example, reduce_shrink, reduce_verify};
