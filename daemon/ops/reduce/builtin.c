/* Merging by the driver's collective functions. */
#include "daemon/ops/reduce/subgroup.h"

static void builtin_pass(struct run *run, struct reduction *r)
{
    reduction_textbook(run, r, MERGE_WORK_GROUP);
}

static void check_collectives(struct run *run)
{
    static const float values[] = {1.5F, 1.5F, 1.5F, 1, 1.5F, 4.6F};
    const struct program program = {&source_reduce_builtin_check, .newest_language = true};
    float got[2];
    struct buffer *in = run_scratch(run, sizeof values), *out = run_scratch(run, sizeof got);
    run_write(run, in, 0, values, sizeof values);
    RUN_LAUNCH(run, &program, &kernel_check_collectives, 1, 3, .in = in, .out = out);
    run_read(run, got, out, 0, sizeof got);
    if (got[0] != 4.5F || got[1] != values[5])
        run_fail(run, GC_ERR_INVALID,
                 "work_group_reduce_add of 1.5, 1.5, 1.5 gave %g, and work_group_reduce_max of 1, "
                 "1.5, 4.6 gave %g",
                 got[0], got[1]);
}

const struct reduce_variant reduce_builtin = {
    .variant =
        {
            .name = "builtin",
            .help = "the driver's work_group_reduce functions",
            .needs_fp64 = true,
            .extension = "work_group_reduce functions",
            .extra_check = check_collectives,
            .group_size = SUBGROUP_GROUP,
            .local_bytes = SUBGROUP_LOCAL_BYTES,
        },
    .source = &source_reduce_builtin,
    .first_pass = builtin_pass,
};
