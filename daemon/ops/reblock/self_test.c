/* The self-tests of the jobs that only move values: reblock, and get of an array in F order. */
#include "daemon/tuning/test_case.h"

/* The cases make bricks, undo them, and make them from F order. */
static bool reblock_example(int index, union gc_args *args)
{
    args->reblock =
        (struct gc_reblock_args){TEST_ARRAY(3, {5, 7, 12}, .column_major = index == 2), {2, 3, 8}};
    if (index == 1) {
        struct gc_layout *input = &args->reblock.input.layout;
        *input = gc_layout_bricked(input, (const uint64_t *)args->reblock.block);
        args->reblock.block[0] = GC_UNSET;
    }
    return index < 3;
}

static bool get_example(int index, union gc_args *args)
{
    args->get.name = TEST_ARRAY(2, {37, 11}, .column_major = true);
    return index == 0;
}

static void reblock_shrink(struct test_case *test)
{
    struct gc_reblock_args *args = &test->args.reblock;
    test_shrink_layout(&args->input.layout, (const uint64_t *)args->block, (uint64_t[]){1, 1});
}

static void get_shrink(struct test_case *test)
{
    test_shrink_layout(&test->args.get.name.layout, NULL, (uint64_t[]){1, 1});
}

static int verify_same_values(const struct test_case *test, struct gc_error *err)
{
    const struct test_input *input = &test->in[0];
    const struct gc_layout logical = gc_layout_logical(&input->layout);
    FOR_SAMPLE (cell, gc_layout_count(&logical), 32768)
        if (test_expect(&test->out[0], cell,
                        test_value(input, test_stored_index(&input->layout, cell)), 0, err) < 0)
            return err->code;
    return 0;
}

const struct op_test reblock_test = {reblock_example, reblock_shrink, verify_same_values};
const struct op_test get_test = {get_example, get_shrink, verify_same_values};
