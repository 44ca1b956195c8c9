/* The textbook tree, whose warps diverge. */
#include "daemon/ops/reduce/subgroup.h"

static void interleaved_pass(struct run *run, struct reduction *r)
{
    reduction_textbook(run, r, MERGE_INTERLEAVED);
}

const struct reduce_variant reduce_interleaved = {
    .variant =
        {
            .name = "interleaved",
            .help = "a tree in local memory whose stride doubles",
            .group_size = SUBGROUP_GROUP,
            .local_bytes = SUBGROUP_LOCAL_BYTES,
        },
    .source = &source_reduce_interleaved,
    .first_pass = interleaved_pass,
};
