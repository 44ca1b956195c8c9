/* The answers: a subgroup takes one query (a row of A), judges in float64 the rows of B that could
 * be among its k nearest, and sorts them. OUT is the tag of the distances.
 *
 * The work depends on the data, so a subgroup stops when it has spent its budget, and leaves a
 * bookmark from which a later launch goes on. Judging a row costs 1, and so does sorting one. */
#include "kernels/search/heap.h"
#include "kernels/search/search.h"

#pragma options GROUP OUT

struct bookmark {
    uint query;
    float limit;
    ulong next; /* a group, or with no screen a row */
    ulong candidates, heap_size;
    struct ranked worst;
    ulong column;
    struct sums sums; /* of the columns before that one */
};
ASSERT_SIZE(bookmark, BOOKMARK_BYTES);

/* One query, and what it is compared with. */
struct query {
    global const STORED(A) * a;
    global const STORED(B) * b;
    struct pair_of_sets p;
    ulong i;
    struct filter filter;
    global const uchar *visible;
};

#define MAY_FIND(q, row) may_find((q).filter, (q).visible, (q).i, row)

/* Judges rows first, first + stride, ... below `end`. */
INLINE void judge_run(struct query q, ulong first, ulong stride, ulong end, struct heap *h)
{
    for (; first < end; first += SEVERAL * stride) {
        ulong rows[SEVERAL];
        float64 distances[SEVERAL];
        UNROLLED (n, SEVERAL)
            rows[n] = min(first + n * stride, end - 1);
        exact_several(q.a, q.b, q.p, q.i, rows, distances);
        UNROLLED (n, SEVERAL)
            if (first + n * stride < end && MAY_FIND(q, rows[n]))
                heap_offer(h, distances[n], rows[n]);
    }
}

/* What a screen has left for the queries. */
struct screened {
    global const float *best_two, *sizes;
    global const uint *status;
    struct screen s;
};

/* plain.cl and settle.cl each define it. It offers the query's candidates to the heap, and returns
 * what is left of the budget, which is negative if it did not end. Unless `measures`, no distance
 * is wanted. */
INLINE long judge_query(struct query q, struct screened by, struct settling t, bool resumes,
                        bool measures, struct bookmark *at, struct heap *h);

/* It goes on from `bookmarks` if there are any, and adds those that it leaves to `unfinished`. */
kernel GROUP_OF(GROUP) void settle(
    global const STORED(A) *restrict a, global const STORED(B) *restrict b, struct pair_of_sets p,
    global const float *restrict best_two, global const float *restrict sizes, global uint *status,
    struct screen s, struct settling t, struct filter filter, global const uchar *visible,
    global const struct bookmark *bookmarks, global struct bookmark *unfinished,
    global float64 *keys, global long *index, global STORED(OUT) * distance)
{
    const uint item = get_global_id(0) / SUBGROUP;
    if (item >= t.count || status[STATUS_NOT_FINITE])
        return;
    struct bookmark at = {t.first + item, .worst = NOT_RANKED};
    if (bookmarks)
        at = bookmarks[t.first + item];
    const ulong i = t.first_row + at.query;
    const struct query q = {a, b, p, i, filter, visible};
    struct heap h = {keys + at.query * t.k, index + i * t.k, t.k, at.heap_size, at.worst};
    long budget = judge_query(q, (struct screened){best_two, sizes, status, s}, t, bookmarks != 0,
                              distance != 0, &at, &h);

    if (SUBGROUP_LANE != 0)
        return;
    while (h.size > 0 && budget-- > 0) {
        const struct ranked worst = heap_pop(&h);
        index[i * t.k + h.size] = worst.row;
        if (distance)
            distance[i * t.k + h.size] = F64_AS(OUT, KEY(worst.key));
    }
    if (budget < 0) {
        at.heap_size = h.size;
        at.worst = h.worst;
        unfinished[atomic_inc(status + STATUS_UNFINISHED)] = at;
    } else if (at.candidates > t.k) {
        atomic_inc(status + STATUS_SETTLED);
    }
}
