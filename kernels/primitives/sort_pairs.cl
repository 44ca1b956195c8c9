/* A merge sort of each query's pairs. No two of those are equal, so the result does not depend on
 * their first order. A work-item writes EACH places of the list, from `first` to `end`, whichever
 * queries those belong to. */
#include "kernels/primitives/pair.h"

#pragma options EACH RUN

#define SORT_PARAMETERS                                                                            \
    global const struct pair *restrict from, global struct pair *restrict to,                      \
        global const ulong *restrict offsets, struct pair_list list, ulong first, ulong end

/* The part of one query's pairs in which `at` lies, if they are cut every `width`, a power of two.
 */
INLINE ulong2 run_about(SORT_PARAMETERS, ulong at, ulong width)
{
    const uint query = from[at].query;
    const ulong start = at - ((at - list_start(list, offsets, query)) & (width - 1));
    return (ulong2)(start, min(start + width, list_start(list, offsets, query + 1UL)));
}

/* Sorts runs of RUN, by counting the pairs that go before each. */
kernel void sort_runs(SORT_PARAMETERS)
{
    const ulong start = first + get_global_id(0) * EACH;
    for (ulong at = start; at < min(start + EACH, end); at++) {
        const ulong2 run = run_about(from, to, offsets, list, first, end, at, RUN);
        const struct pair mine = from[at];
        uint before = 0;
        for (ulong other = run.x; other < run.y; other++)
            before += pair_is_before(from[other], mine);
        to[run.x + before] = mine;
    }
}

/* Merges sorted runs of `width` in twos. A work-item finds where its part begins by bisection. */
kernel void merge_runs(SORT_PARAMETERS, ulong width)
{
    ulong at = first + get_global_id(0) * EACH;
    for (const ulong stop = min(at + EACH, end); at < stop;) {
        const ulong2 run = run_about(from, to, offsets, list, first, end, at, 2 * width);
        const ulong middle = min(run.x + width, run.y), done = at - run.x;
        ulong right = middle + done - min(done, middle - run.x);
        for (ulong most = min(middle + done, run.y); right < most;) {
            const ulong guess = (right + most) / 2;
            if (pair_is_before(from[guess], from[at - (guess - middle) - 1]))
                right = guess + 1;
            else
                most = guess;
        }
        for (ulong left = at - (right - middle); at < min(stop, run.y); at++) {
            const bool takes_right =
                left == middle || (right < run.y && pair_is_before(from[right], from[left]));
            to[at] = from[takes_right ? right : left];
            right += takes_right;
            left += !takes_right;
        }
    }
}
