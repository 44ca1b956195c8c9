/* Merging within NVIDIA's warps, or OpenCL's sub-groups. */
#include "daemon/ops/reduce/subgroup.h"

static void shuffle_pass(struct run *run, struct reduction *r)
{
    reduction_textbook(run, r, run->device->ptx_level ? MERGE_WARP : MERGE_SHUFFLE);
}

static const char *shuffle_unsupported(const struct plan *plan, const struct device *device)
{
    return device->ptx_level || device->has_sub_groups ? NULL : "the device has no sub-groups";
}

const struct reduce_variant reduce_shuffle = {
    .variant =
        {
            .name = "shuffle",
            .help = "exchanges within warps or sub-groups",
            .needs_fp64 = true,
            .unsupported = shuffle_unsupported,
            .extension = "sub-group functions",
            .group_size = SUBGROUP_GROUP,
            .local_bytes = SUBGROUP_LOCAL_BYTES,
        },
    .source = &source_reduce_shuffle,
    .first_pass = shuffle_pass,
};
