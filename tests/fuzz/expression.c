/* An expression's way from its text to the code of its passes. The first byte picks the options. */
#include "daemon/runtime/op.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    const struct gc_layout grid = {GC_FLOAT32, 4, {3, 10, 11, 12}};
    union gc_args args = {
        .eval = {{(const char *)data + 1, size - 1},
                 .steps = 1 + data[0] % 2,
                 .order = 2 + (data[0] & 6),
                 .boundary = {data[0] >> 3 & 3, data[0] >> 5 & 3},
                 .spacing = {1, 2, -3},
                 .array_count = 4,
                 .number_count = 2,
                 .arrays = {{{GC_NAMED}, gc_layout_bricked(&grid, (uint64_t[]){4, 4, 8})},
                            {{GC_NAMED}, {GC_INT8, 3, {10, 11, 12}, .column_major = true}},
                            {{GC_NAMED}, {GC_UINT64, 1, {12}}},
                            {{GC_NAMED}, {GC_FLOAT16, 2, {0, 1}}}},
                 .array_names = {"u", "x", "y", "e"},
                 .numbers = {{"n", GC_INT64, 2}, {"t", GC_FLOAT64}}}};
    struct gc_error err;
    if (gc_eval_decode(&args.eval, &err) == 0)
        op_eval.check(&(struct plan){&op_eval, &args}, &err);
    return 0;
}
