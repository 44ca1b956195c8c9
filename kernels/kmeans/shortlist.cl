/* Bounds by which most points (A) keep their labels unseen, while the centroids (B) move little.
 * docs/search.md gives the method. They are on Euclidean distances, which under cosine are those
 * between unit vectors. A work-item or subgroup takes EACH points. */
#include "kernels/kmeans/args.h"
#include "kernels/primitives/elementwise.h"
#include "kernels/primitives/exact.h"

struct shortlist {
    double own;                      /* its own centroid is no further */
    double others[SHORTLIST_OTHERS]; /* and each of these is no nearer */
    double rest;                     /* nor is any other */
    uint labels[SHORTLIST_OTHERS];
};
ASSERT_SIZE(shortlist, SHORTLIST_BYTES);

/* From a distance of the metric, or its root, with far more slack than rounding needs. */
#define SLACK 0x1p-20
#define LEAST (METRIC == COSINE ? 0x1p-18 : sizeof(STORED(B)) == 4 ? 0x1p-120 : 0x1p-500)
#define ROOT(distance) sqrt(METRIC == COSINE ? 2 * (distance) : (distance))
#define UPPER(root) ((root) * (1 + SLACK) + LEAST)
#define LOWER(root) (fmin(root, sizeof(STORED(B)) == 4 ? FLT_MAX : 0x1p500) * (1 - SLACK) - LEAST)

/* Moves each bound by its centroid's drift, and lists the points that are then in doubt. */
kernel void age_shortlists(global const long *restrict labels, global const double *restrict drifts,
                           float64 most_drift, ulong first, ulong end,
                           global struct shortlist *restrict lists, global uint *restrict doubtful,
                           global uint *counts)
{
    uint mine[EACH], count = 0;
    FOR_MINE (i) {
        struct shortlist list = lists[i];
        double least = list.rest -= most_drift;
        list.own += drifts[labels[i]];
        UNROLLED (n, SHORTLIST_OTHERS) {
            list.others[n] -= drifts[list.labels[n]];
            least = list.others[n] < least ? list.others[n] : least;
        }
        lists[i] = list;
        mine[count] = i;
        count += !(list.own < least);
    }
    const uint start = count ? atomic_add(counts, count) : 0;
    for (uint n = 0; n < count; n++)
        doubtful[start + n] = mine[n];
}

/* Measures those of a point's centroids that may be nearest. If one off its list may be, it is
 * stale. */
kernel void judge_shortlists(global const STORED(A) *restrict a, global const STORED(B) *restrict b,
                             struct pair_of_sets p, global const uint *restrict doubtful,
                             ulong first, ulong end, global struct shortlist *lists,
                             global long *labels, global uint *restrict stale, global uint *counts)
{
    for (ulong at = first + get_global_id(0) / SUBGROUP * EACH, stop = min(at + EACH, end);
         at < stop; at++) {
        const uint i = doubtful[at];
        struct shortlist list = lists[i];
        ulong label = labels[i];
        double least;
        exact_one(a, b, p, i, &label, &least);
        list.own = UPPER(ROOT(least));
        for (int n = 0; n < SHORTLIST_OTHERS; n++) {
            if (list.own < list.others[n])
                continue;
            const ulong other = list.labels[n];
            double distance;
            exact_one(a, b, p, i, &other, &distance);
            const bool wins = distance < least || (distance == least && other < label);
            list.others[n] = LOWER(ROOT(wins ? least : distance));
            if (wins)
                list.labels[n] = label, label = other, least = distance,
                list.own = UPPER(ROOT(distance));
        }
        /* The vote keeps the first lane from writing what another has yet to read. */
        const bool is_sure = subgroup_vote(list.own < list.rest);
        if (SUBGROUP_LANE > 0)
            continue;
        lists[i] = list;
        if (is_sure)
            labels[i] = label;
        else
            stale[atomic_inc(counts + 1)] = i;
    }
}

/* From the nearest centroids of the points in `rows`, or of those from `first_row` on. Their
 * distances are Euclidean, or cosine. */
kernel void write_shortlists(global const long *restrict index,
                             global const STORED(B) *restrict distance,
                             global const uint *restrict rows, ulong first_row, ulong first,
                             ulong end, global struct shortlist *restrict lists,
                             global long *labels)
{
    FOR_MINE (at) {
        const ulong i = rows ? rows[at] : first_row + at, start = at * (SHORTLIST_OTHERS + 2);
        double roots[SHORTLIST_OTHERS + 2];
        UNROLLED (n, SHORTLIST_OTHERS + 2)
            roots[n] = METRIC == COSINE ? ROOT(load_b(distance + start + n))
                                        : load_b(distance + start + n);
        struct shortlist list = {UPPER(roots[0]), .rest = LOWER(roots[SHORTLIST_OTHERS + 1])};
        UNROLLED (n, SHORTLIST_OTHERS)
            list.others[n] = LOWER(roots[1 + n]), list.labels[n] = index[start + 1 + n];
        lists[i] = list;
        labels[i] = index[start];
    }
}
