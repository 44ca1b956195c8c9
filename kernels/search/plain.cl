/* No screen: every row is judged. Rows of over SLAB columns, if that is not 0, are judged a slab at
 * a time, and each slab costs 1 of the budget. */
#include "kernels/search/settle.h"

#pragma options SLAB

#if SLAB
INLINE long judge_rows(struct query q, struct bookmark *at, long budget, struct heap *h)
{
    for (; at->next < q.p.b.count; budget--) {
        if (budget == 0)
            return -1;
        struct pair_of_sets slab = q.p;
        slab.columns = min((ulong)SLAB, q.p.columns - at->column);
        add_slab(q.a + at->column * slab.a.column_stride, q.b + at->column * slab.b.column_stride,
                 slab, q.i, at->next, &at->sums);
        if ((at->column += slab.columns) < q.p.columns)
            continue;
        if (MAY_FIND(q, at->next))
            heap_offer(h, distance_of_slabs(at->sums), at->next);
        at->next++;
        at->column = 0;
        at->sums = (struct sums){0};
    }
    return budget;
}
#else
INLINE long judge_rows(struct query q, struct bookmark *at, long budget, struct heap *h)
{
    const ulong left = q.p.b.count - at->next, end = at->next + min(left, (ulong)budget);
    judge_run(q, at->next, 1, end, h);
    at->next = end;
    return budget - (long)left;
}
#endif

INLINE long judge_query(struct query q, struct screened by, struct settling t, bool resumes,
                        bool measures, struct bookmark *at, struct heap *h)
{
    at->candidates = q.p.b.count;
    return judge_rows(q, at, t.budget, h);
}
