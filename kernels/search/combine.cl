/* For a base that comes in pieces: merges each query's nearest in one piece with its best k so far.
 * Both lists are in order. A work-item finds the entry for one place, by bisection. REAL is
 * float64, and OUT is the tag of the distances. */
#include "kernels/primitives/exact.h"

#pragma options OUT

/* [queries][k]. An entry whose row is -1, or is `rows` or more, is not there. */
struct list {
    global const long *index;
    global const float64 *distance;
    ulong k, first_row, rows;
};

INLINE struct ranked entry_of(struct list list, ulong query, ulong place)
{
    const ulong at = query * list.k + place;
    if (place >= list.k || list.rows == 0 || (ulong)list.index[at] >= list.rows)
        return NOT_RANKED;
    return (struct ranked){KEY(list.distance[at]), list.first_row + list.index[at]};
}

kernel void combine_neighbours(global const long *restrict old_index,
                               global const float64 *restrict old_distance, ulong k,
                               global const long *restrict found_index,
                               global const float64 *restrict found_distance, ulong found_k,
                               ulong first_row, ulong rows, ulong first, ulong end,
                               global long *restrict index, global float64 *restrict exact,
                               global STORED(OUT) *restrict distance)
{
    const ulong cell = first + get_global_id(0), query = cell / k, place = cell % k;
    if (cell >= end)
        return;
    const struct list old = {old_index, old_distance, k, 0, first_row};
    const struct list found = {found_index, found_distance, found_k, first_row, rows};
    ulong taken = 0; /* from `found`, for the places before this one */
    for (ulong most = min(place, found_k); taken < most;) {
        const ulong middle = (taken + most) / 2;
        if (ranks_before(entry_of(found, query, middle), entry_of(old, query, place - middle - 1)))
            taken = middle + 1;
        else
            most = middle;
    }
    const struct ranked a = entry_of(found, query, taken), b = entry_of(old, query, place - taken);
    const struct ranked best = ranks_before(a, b) ? a : b;
    index[cell] = best.row == NOBODY ? -1 : best.row;
    exact[cell] = KEY(best.key);
    distance[cell] = F64_AS(OUT, KEY(best.key));
}
