/* How a subgroup merges its summaries, in the ways that several variants share. A subgroup is
 * `down` rows of `across` work-items, and each work-item of its first row ends with the summary of
 * its column. Every work-item of the group must make the call. */
#include "kernels/primitives/warp.h"
#include "kernels/reduce/summary.h"

#pragma options MERGE

#if MERGE == MERGE_WARP
union summary_words {
    struct summary summary;
    uint words[sizeof(struct summary) / 4];
};

INLINE struct summary summary_from_lane(struct summary s, uint lanes)
{
    union summary_words other = {s};
    UNROLLED (i, sizeof other / 4)
        other.words[i] = warp_xor_uint(other.words[i], lanes);
    return other.summary;
}

/* Word by word, since a choice between whole structs would put them in slow memory. */
INLINE struct summary summary_choose(bool first, struct summary a, struct summary b)
{
    union summary_words chosen = {a}, other = {b};
    UNROLLED (i, sizeof other / 4)
        chosen.words[i] = first ? chosen.words[i] : other.words[i];
    return chosen.summary;
}
#endif

/* `row` is the work-item's in its subgroup; one that belongs to no subgroup passes `down`. */
#if MERGE == MERGE_NONE
INLINE struct summary merge_subgroup(struct summary s, uint row, uint across, uint down,
                                     local struct summary *shared)
{
    return s;
}
#elif MERGE == MERGE_TREE
INLINE struct summary merge_subgroup(struct summary s, uint row, uint across, uint down,
                                     local struct summary *shared)
{
    const uint id = get_local_id(0);
    /* The stride halves, so the work-items still busy stay side by side. */
    for (uint rows = down; rows > 1; rows = (rows + 1) / 2) {
        const uint stride = (rows + 1) / 2;
        if (row >= stride && row < rows)
            shared[id] = s;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (row + stride < rows)
            s = summary_merge(s, shared[id + stride * across]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return s;
}
#elif MERGE == MERGE_WARP
INLINE struct summary merge_subgroup(struct summary s, uint row, uint across, uint down,
                                     local struct summary *shared)
{
    const uint id = get_local_id(0);
    const uint subgroup = across * down;
    for (uint lanes = min(subgroup, (uint)WARP) / 2; lanes >= across; lanes /= 2)
        s = summary_merge(s, summary_from_lane(s, lanes));
    if (subgroup > WARP) {
        if (id % WARP < across)
            shared[id] = s;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint other = WARP; row == 0 && other < subgroup; other += WARP)
            s = summary_merge(s, shared[id + other]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    return s;
}
#endif
