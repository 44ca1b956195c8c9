/* From counts of neighbours to labels. A core point's parent is in its set, as in sets.h. That of
 * any other point is the lowest root that reaches it, or NO_ROW. A work-item takes EACH. */
#include "kernels/primitives/elementwise.h"
#include "kernels/primitives/pair.h"
#include "kernels/primitives/sets.h"
#include "kernels/search/args.h"

/* The counts leave out the point itself. */
kernel void mark_core(global const uint *restrict counts, ulong enough, ulong first, ulong end,
                      global uchar *restrict core, global uchar *restrict may_border,
                      global uint *restrict parents)
{
    FOR_MINE (i) {
        core[i] = counts[i] >= enough;
        may_border[i] = counts[i] < enough && counts[i] > 0;
        parents[i] = counts[i] >= enough ? i : NO_ROW;
    }
}

#define LINK_PARAMETERS                                                                            \
    global const struct pair *restrict pairs, float64 eps, uint first_query,                       \
        global const uchar *restrict core, ulong first, ulong end, global uint *parents

kernel void unite_cores(LINK_PARAMETERS)
{
    FOR_MINE (at) {
        const struct pair pair = pairs[at];
        if (f64_at_most(pair.key, eps) && core[first_query + pair.query] && core[pair.row])
            unite(parents, first_query + pair.query, pair.row);
    }
}

/* Once the sets are final. */
kernel void attach_borders(LINK_PARAMETERS)
{
    FOR_MINE (at) {
        const struct pair pair = pairs[at];
        const uint i = first_query + pair.query, j = pair.row;
        if (f64_at_most(pair.key, eps) && core[i] != core[j])
            atomic_min(parents + (core[i] ? j : i), root_of(parents, core[i] ? i : j));
    }
}

kernel void mark_roots(global const uint *restrict parents, ulong first, ulong end,
                       global uint *restrict is_root)
{
    FOR_MINE (i)
        is_root[i] = parents[i] == i;
}

/* numbers[i] is how many roots come before row i. */
kernel void write_labels(global uint *parents, global const ulong *restrict numbers, ulong count,
                         ulong first, ulong end, global long *restrict labels,
                         global long *restrict clusters)
{
    FOR_MINE (i) {
        labels[i] = parents[i] == NO_ROW ? -1 : (long)numbers[root_of(parents, i)];
        if (i == 0)
            *clusters = numbers[count];
    }
}
