/* The textbook tree, whose busy work-items stay side by side. */
#include "daemon/ops/reduce/subgroup.h"

static void tree_pass(struct run *run, struct reduction *r)
{
    reduction_textbook(run, r, MERGE_TREE);
}

const struct reduce_variant reduce_tree = {
    .variant =
        {
            .name = "tree",
            .help = "a tree in local memory whose stride halves",
            .group_size = SUBGROUP_GROUP,
            .local_bytes = SUBGROUP_LOCAL_BYTES,
        },
    .source = &source_reduce_tree,
    .first_pass = tree_pass,
};
