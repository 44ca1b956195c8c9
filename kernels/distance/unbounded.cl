/* The metric again, in numbers that cannot overflow or underflow, for the cells that may have done
 * so or for all of them. A work-item takes `each` of the cells from t.first to t.end, and the
 * columns from `left` to `right`. Longer rows leave their totals in `carried`, which begins at the
 * cell `first_carried`. */
#include "kernels/primitives/metric.h"
#include "kernels/primitives/unbounded.h"

DEFINE_LOAD_UNBOUNDED(unbounded_a, A, load_a)
DEFINE_LOAD_UNBOUNDED(unbounded_b, B, load_b)

/* Underflow costs a longer distance than this no more than rounding does. */
#define SHORTEST power_of_two(-REAL_BIAS / 2 + 1)

struct totals {
    struct unbounded own, a_squares, b_squares;
};

INLINE int is_suspect(REAL cell)
{
    return !(fabs(cell) < INFINITY) | (METRIC == EUCLIDEAN && cell < SHORTEST);
}

INLINE struct unbounded add_product(struct unbounded total, struct unbounded x, struct unbounded y)
{
    return unbounded_add(total, unbounded_multiply(x, y));
}

INLINE void take(struct totals *totals, struct unbounded x, struct unbounded y)
{
    if (METRIC == COSINE) {
        totals->a_squares = add_product(totals->a_squares, x, x);
        totals->b_squares = add_product(totals->b_squares, y, y);
    }
    if (IS_PRODUCT) {
        totals->own = add_product(totals->own, x, y);
        return;
    }
    if (x.significand - y.significand == 0 && x.exponent == y.exponent)
        return; /* most cells that come here are those of equal rows */
    struct unbounded gap = unbounded_subtract(x, y);
    gap.significand = fabs(gap.significand);
    totals->own = METRIC == CHEBYSHEV   ? unbounded_max(totals->own, gap)
                  : METRIC == MANHATTAN ? unbounded_add(totals->own, gap)
                                        : add_product(totals->own, gap, gap);
}

INLINE REAL cell_of(struct totals totals)
{
    if (METRIC != COSINE)
        return unbounded_round(METRIC == EUCLIDEAN ? unbounded_sqrt(totals.own) : totals.own);
    const struct unbounded squares = unbounded_multiply(totals.a_squares, totals.b_squares);
    if (squares.significand == 0)
        return 1;
    return finish(unbounded_round(unbounded_divide(totals.own, unbounded_sqrt(squares))));
}

kernel void distance_unbounded(TABLE_PARAMETERS, uint redoes_all, ulong each, ulong left,
                               ulong right, global struct totals *carried, ulong first_carried)
{
    const ulong first = t.first + get_global_id(0) * each, end = min(first + each, t.end);
    int has_suspects = redoes_all;
    for (ulong cell = first; cell < end; cell++)
        has_suspects |= is_suspect(out[cell]);
    for (ulong cell = first; has_suspects && cell < end; cell++) {
        if (!redoes_all && !is_suspect(out[cell]))
            continue;
        const ulong i = cell / t.b.count, j = cell - i * t.b.count;
        const struct unbounded zero = unbounded_of(0, 0);
        struct totals totals = {zero, zero, zero};
        if (left > 0)
            totals = carried[cell - first_carried];
        for (ulong k = left; k < right; k++)
            take(&totals, unbounded_a(a + i * t.a.row_stride + k * t.a.column_stride),
                 unbounded_b(b + j * t.b.row_stride + k * t.b.column_stride));
        if (right < t.columns)
            carried[cell - first_carried] = totals;
        else
            out[cell] = cell_of(totals);
    }
}
