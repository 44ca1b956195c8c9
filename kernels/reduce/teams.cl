/* The first pass, by teams (see team.h). A work-item loads VECTOR elements at a time, and keeps
 * DEPTH loads in flight. With ALONG, inner is 1 and a vector's elements follow each other along the
 * axis; without it they belong to neighbouring columns. */
#define WIDTH 1
#include "kernels/reduce/team.h"

#define TALLIES (ALONG ? 1 : VECTOR)
#define ROWS_A_LOAD (ALONG ? VECTOR : 1)
typedef WIDE(VALUE(IN), VECTOR) vector;
DEFINE_LOAD(load_vector, IN, VALUE(IN), VECTOR, FETCH_ALIGNED)
DEFINE_LOAD(load_one, IN, VALUE(IN), 1, FETCH_ALIGNED)

INLINE void add_vector(struct tally *tallies, vector x, int at, const struct pass *pass,
                       ulong start)
{
    UNROLLED (lane, VECTOR)
        tally_add(&tallies[ALONG ? 0 : lane], LANE(value, x, lane), at + (ALONG ? lane : 0),
                  padding_at(filled_at(pass, start + at), start + at, lane));
}

kernel GROUP_OF(GROUP) void reduce_teams(global const STORED(IN) *restrict in, PASS_PARAMETERS)
{
    local struct summary shared[SHARED_SUMMARIES];
    const struct seat seat = find_seat(pass);
    const ulong inner = ALONG ? 1 : pass.inner, column = seat.column * TALLIES;
    const bool working = seat.taken && column < inner;
    const ulong first_row = seat.part * pass.part_rows;
    const int rows = working ? min(pass.part_rows, pass.length - first_row) : 0;
    const int stride = (MERGE == MERGE_NONE ? 1 : pass.down) * ROWS_A_LOAD;
    const ulong start = (seat.outer * pass.length + first_row) * inner + column;
#define AT(row) (in + start + (row) * inner)

    struct tally tallies[TALLIES];
    int row = seat.row * ROWS_A_LOAD, added = 0;
    UNROLLED (t, TALLIES)
        tallies[t] = tally_start(
            row < rows && (RANGE || MOMENTS) ? load_one(in + STARTER(start + row * inner) + t) : 0,
            row);

    vector loaded[DEPTH];
    for (; row + (DEPTH - 1) * stride + ROWS_A_LOAD <= rows; row += DEPTH * stride) {
        UNROLLED (i, DEPTH)
            loaded[i] = load_vector(AT(row + i * stride));
        UNROLLED (i, DEPTH)
            add_vector(tallies, loaded[i], row + i * stride, &pass, start);
        added += DEPTH * ROWS_A_LOAD;
    }
    /* The last few are in flight together too, since a short axis has nothing else. */
    UNROLLED (i, DEPTH - 1)
        if (row + i * stride + ROWS_A_LOAD <= rows)
            loaded[i] = load_vector(AT(row + i * stride));
    UNROLLED (i, DEPTH - 1)
        if (row + ROWS_A_LOAD <= rows) {
            add_vector(tallies, loaded[i], row, &pass, start);
            added += ROWS_A_LOAD;
            row += stride;
        }
    for (; ROWS_A_LOAD > 1 && row < rows; row++, added++) /* the axis ends inside a vector */
        tally_add(&tallies[0], load_one(AT(row)), row, 0);

#if TRADES
    /* Neighbouring rows trade summaries until each has one column's, so that one merge does all. */
    struct summary held[TALLIES];
    UNROLLED (t, TALLIES)
        held[t] = summary_of(&tallies[t], 0, added, first_row, 1);
#pragma unroll
    for (int apart = TALLIES / 2; apart; apart /= 2)
        UNROLLED (t, apart) {
            const bool upper = seat.row & apart;
            const struct summary kept = summary_choose(upper, held[t + apart], held[t]);
            const struct summary given = summary_choose(upper, held[t], held[t + apart]);
            held[t] = summary_merge(kept, summary_from_lane(given, apart * pass.across));
        }
    const struct summary s =
        merge_team(held[0], seat.row / TALLIES, pass.across * TALLIES, pass.down / TALLIES, shared);
    if (working && seat.row < TALLIES)
        conclude(s, seat.outer, column + seat.row, seat.part, PASS_ARGUMENTS);
#else
    UNROLLED (t, TALLIES) {
        struct summary s = summary_of(&tallies[t], 0, added, first_row, 1);
        s = merge_team(s, seat.row, pass.across, pass.down, shared);
        if (working && seat.row == 0)
            conclude(s, seat.outer, column + t, seat.part, PASS_ARGUMENTS);
    }
#endif
}

#ifdef LENGTH
/* For rows of LENGTH values, so few that finding a seat would cost more than the sum. A work-item
 * takes DEPTH of them. */
kernel GROUP_OF(GROUP) void reduce_short_rows(global const STORED(IN) *restrict in, PASS_PARAMETERS)
{
    const ulong first = pass.first_team + get_group_id(0) * GROUP * DEPTH + get_local_id(0);
    vector loaded[DEPTH][LENGTH / VECTOR];
    UNROLLED (n, DEPTH)
        UNROLLED (v, LENGTH / VECTOR)
            loaded[n][v] =
                load_vector(in + min(first + n * GROUP, pass.team_end - 1) * LENGTH + v * VECTOR);
    UNROLLED (n, DEPTH) {
        struct tally tally = tally_start(LANE(value, loaded[n][0], 0), 0);
        UNROLLED (v, LENGTH / VECTOR)
            add_vector(&tally, loaded[n][v], v * VECTOR, &pass, 0);
        if (first + n * GROUP < pass.team_end)
            write_answers(summary_of(&tally, 0, LENGTH, 0, 1), pass.first_slice + first + n * GROUP,
                          PASS_ARGUMENTS);
    }
}
#endif
