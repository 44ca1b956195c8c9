/* For a base that comes in pieces: merges each query's nearest in one piece with its best k so far.
 * Both lists are in order, and the piece's rows come after all earlier ones. One work-item per
 * query. REAL is double, and OUT is the tag of the distances. */
#include "kernels/search/exact.h"

kernel void combine_neighbours(global const long *restrict found,
                               global const double *restrict found_distances, ulong found_k,
                               ulong queries, ulong first_query, ulong first_row, uint exclude_self,
                               ulong k, global long *restrict index, global double *restrict best,
                               global STORED(OUT) *restrict distance)
{
    const ulong query = get_global_id(0);
    if (query >= queries)
        return;
    found += query * found_k;
    found_distances += query * found_k;
    best += query * k;
    index += (first_query + query) * k;
    distance += (first_query + query) * k;
    for (ulong n = 0; first_row == 0 && n < k; n++) {
        best[n] = INFINITY;
        index[n] = NOBODY;
    }
#define IS_SELF(n) (exclude_self && first_row + found[n] == first_query + query)
#define IS_BETTER(n, m) is_before(KEY(found_distances[n]), first_row + found[n], best[m], index[m])

    /* First how many of each list stay; then they are merged from the worst, in place. */
    ulong old = 0, fresh = 0;
    for (ulong taken = 0; taken < k; taken++) {
        fresh += fresh < found_k && IS_SELF(fresh);
        ++*(fresh < found_k && IS_BETTER(fresh, old) ? &fresh : &old);
    }
    for (ulong place = k; place-- > 0;) {
        fresh -= fresh > 0 && IS_SELF(fresh - 1);
        if (fresh > 0 && (old == 0 || !IS_BETTER(fresh - 1, old - 1))) {
            best[place] = KEY(found_distances[fresh - 1]);
            index[place] = first_row + found[--fresh];
        } else {
            best[place] = best[old - 1];
            index[place] = index[--old];
        }
        distance[place] = KEY(best[place]);
    }
}
