/* The first pass as a loop. */
#include "daemon/ops/reduce/subgroup.h"

static void plain_pass(struct run *run, struct reduction *r)
{
    reduction_textbook(run, r, MERGE_NONE);
}

const struct reduce_variant reduce_plain = {
    .variant =
        {
            .name = "plain",
            .help = "one work-item for each run of up to 1024 values",
        },
    .source = &source_reduce_plain,
    .first_pass = plain_pass,
};
