/* How work-items are laid over a pass, and the pass that merges summaries.
 *
 * A team takes one part of `across` neighbouring columns, and its `down` rows of work-items take
 * the part's rows in turn. A group of GROUP work-items holds as many teams as fit. */
#include "kernels/reduce/merge.h"
#include "kernels/reduce/pass.h"

struct seat {
    bool taken;
    uint row;
    ulong outer, part, column;
};

INLINE struct seat find_seat(struct pass pass)
{
    const uint across = MERGE == MERGE_NONE ? 1 : pass.across;
    const uint down = MERGE == MERGE_NONE ? 1 : pass.down;
    const uint id = get_local_id(0), line = id / across, in_group = line / down;
    const uint teams = GROUP / (across * down);
    ulong team = pass.first_team + get_group_id(0) * teams + in_group;

    struct seat seat = {.taken = in_group < teams && team < pass.team_end};
    seat.row = seat.taken ? line - in_group * down : down;
    seat.column = split(&team, pass.tiles) * across + (id - line * across);
    seat.part = split(&team, pass.parts);
    seat.outer = team;
    return seat;
}

#define SHARED_SUMMARIES (MERGE == MERGE_NONE || MERGE == MERGE_WORK_GROUP ? 1 : GROUP)

/* Here the input is [outer][length] summaries, and inner is 1. */
kernel GROUP_OF(GROUP) void reduce_summaries(global const struct summary *restrict in,
                                             PASS_PARAMETERS)
{
    local struct summary shared[SHARED_SUMMARIES];
    const struct seat seat = find_seat(pass);
    const ulong end = seat.taken ? min(pass.length, (seat.part + 1) * pass.part_rows) : 0;
    struct summary s = {0};
    for (ulong row = seat.part * pass.part_rows + seat.row; row < end; row += pass.down)
        s = summary_merge(s, in[seat.outer * pass.length + row]);
    s = merge_team(s, seat.row, pass.across, pass.down, shared);
    if (seat.row == 0)
        conclude(s, seat.outer, 0, seat.part, PASS_ARGUMENTS);
}

/* For an axis that comes in pieces: adds each column's summary of the piece that begins at
 * `first_row` to those before it, and after the last piece writes the answers. */
kernel void absorb_piece(global const struct summary *restrict in, PASS_PARAMETERS,
                         global struct summary *restrict totals, ulong first_row, uint is_last)
{
    const ulong column = get_global_id(0);
    if (column >= pass.inner)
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
