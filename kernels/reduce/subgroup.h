/* How work-items are laid over a pass, and the pass that merges summaries.
 *
 * A subgroup takes one part of `across` neighbouring columns, and its `down` rows of work-items
 * take the part's rows in turn. A group of GROUP work-items holds as many subgroups as fit. */
#include "kernels/reduce/merge.h"
#include "kernels/reduce/pass.h"

#pragma options GROUP

struct lane_place {
    bool taken;
    uint row;
    ulong outer, part, column;
};

INLINE struct lane_place find_place(struct pass pass)
{
    const uint across = MERGE == MERGE_NONE ? 1 : pass.across;
    const uint down = MERGE == MERGE_NONE ? 1 : pass.down;
    const uint id = get_local_id(0), line = id / across, in_group = line / down;
    const uint subgroups = GROUP / (across * down);
    ulong subgroup = pass.first_subgroup + get_group_id(0) * subgroups + in_group;

    struct lane_place place = {.taken = in_group < subgroups && subgroup < pass.subgroup_end};
    place.row = place.taken ? line - in_group * down : down;
    place.column = split(&subgroup, pass.tiles) * across + (id - line * across);
    place.part = split(&subgroup, pass.parts);
    place.outer = subgroup;
    return place;
}

#define SHARED_SUMMARIES (MERGE == MERGE_NONE || MERGE == MERGE_WORK_GROUP ? 1 : GROUP)

/* Here the input is [outer][length] summaries, and inner is 1. */
kernel GROUP_OF(GROUP) void reduce_summaries(global const struct summary *restrict in,
                                             PASS_PARAMETERS)
{
    local struct summary shared[SHARED_SUMMARIES];
    const struct lane_place place = find_place(pass);
    const ulong end = place.taken ? min(pass.length, (place.part + 1) * pass.part_rows) : 0;
    struct summary s = {0};
    for (ulong row = place.part * pass.part_rows + place.row; row < end; row += pass.down)
        s = summary_merge(s, in[place.outer * pass.length + row]);
    s = merge_subgroup(s, place.row, pass.across, pass.down, shared);
    if (place.row == 0)
        conclude(s, place.outer, 0, place.part, PASS_ARGUMENTS);
}

/* For an axis that comes in pieces: adds each column's summary of the piece that begins at
 * `first_row` to those before it, and after the last piece writes the answers. */
kernel void absorb_piece(global const struct summary *restrict in, PASS_PARAMETERS,
                         global struct summary *restrict totals, ulong first_row, uint is_last,
                         ulong first, ulong end)
{
    const ulong column = first + get_global_id(0);
    if (column >= end)
        return;
    struct summary s = in[column];
#if WHERE
    s.min_at += first_row;
    s.max_at += first_row;
#endif
    if (first_row)
        s = summary_merge(totals[column], s);
    totals[column] = s;
    if (is_last)
        conclude(s, 0, column, 0, PASS_ARGUMENTS);
}
