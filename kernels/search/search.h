/* Exact search: screen, then settle. docs/search.md derives it, and daemon/ops/search.h is the
 * host's half.
 *
 * The screen gives every pair of a query and a base row a cheap score, lower for nearer. Base rows
 * are cut into segments, and a segment's rows are dealt round to LANES groups. For each query and
 * group the screen keeps a mark: the best score, with that row's place in its low bits, and the
 * second best. marks[query][segment] is LANES bests, then LANES seconds. */
#include "kernels/distance/metric.h"

#define SCREEN_NONE 0
#define SCREEN_DIRECT 1  /* the metric itself, in REAL */
#define SCREEN_PRODUCT 2 /* |b|^2 / 2 - q.b, in float */
#define SCREEN_TENSOR 3  /* the same, from halves */

#define FAR 1e38f /* the score of a row that is only padding */

/* What the packing finds out. Each is a word that only grows. */
#define FACT_EXTENT 0     /* the exponent of the largest centred value, plus EXTENT_BIAS */
#define FACT_NOT_FINITE 1 /* a flag */
#define FACT_SETTLED 2    /* queries that had more candidates than answers */
#define FACT_LENGTH 3     /* as float bits: the longest base row, centred and scaled */
#define FACT_RESIDUE 4    /* as float bits: the longest rounding error of a base row */
#define FACT_DOUBTS 5     /* queries of this chunk that one sweep could not decide */
#define FACT_COUNT 6
#define EXTENT_BIAS 2000

struct screen {
    ulong first_query, queries; /* those that the marks are for; the first counts in `packed` */
    ulong first_segment, segment_count, segments; /* this launch's, and how many there are in all */
    uint segment_rows, columns, padded_columns;
};

struct doubt {
    uint query;
    float limit;
};

/* The power of two that takes the largest value to about 2^8: far from a half's underflow, with
 * room for queries that lie further out. */
INLINE int scale_exponent(uint extent)
{
    return extent ? 7 + EXTENT_BIAS - (int)extent : 0;
}

#define WITH_PLACE(type, lanes, score, place, mask)                                                \
    WIDE(as_##type, lanes)((WIDE(as_uint, lanes)(score) & ~(mask)) | (place))
