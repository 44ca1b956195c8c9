/* Reading one set of rows (A) as the screen sees it: less a common centre, and scaled by a power
 * of two. REAL is what that is done in. With IN_FOURS, rows are whole, aligned vectors of four. */
#include "kernels/primitives/warp.h"
#include "kernels/search/search.h"

#pragma options IN_FOURS SCREEN

#define IS_CENTRED (SCREEN != SCREEN_DIRECT && METRIC != DOT)
typedef WIDE(REAL, 8) eight;
DEFINE_LOAD(load_four, A, REAL, 4, FETCH_ALIGNED)
DEFINE_LOAD(load_unaligned, A, REAL, 8, FETCH_UNALIGNED)

/* Scales are in float64 even where REAL cannot be, and then a unit row is rounded to REAL. */
#if FP64
typedef REAL scale_t;
#define AS_UNIT SCALED
#else
typedef float64 scale_t;
#define AS_UNIT(x, scale) (METRIC == COSINE ? f64_to_float(f64_mul(F64(x), scale)) : (x))
#endif

#define SET_PARAMETERS                                                                             \
    global const STORED(A) *restrict a, global const scale_t *restrict scales, struct rows rows,   \
        uint columns, global REAL *restrict centre, volatile global uint *status
#define SET_ARGUMENTS a, scales, rows, columns, centre, status

INLINE void raise_status(volatile global uint *word, uint value)
{
    if (!GPU || value > *word) /* a million atomics on one word would take longer than the search */
        atomic_max(word, value);
}

/* Columns k to k + 7 of row i, with 0 past the last. `whole` promises that none is past it. */
INLINE eight load_eight(SET_PARAMETERS, ulong i, uint k, bool whole)
{
    a += i * rows.row_stride + k * (IN_FOURS ? 1 : rows.column_stride);
    eight x = 0;
    if (IN_FOURS) {
        if (whole || k < columns)
            x.lo = load_four(a);
        if (whole || k + 4 < columns)
            x.hi = load_four(a + 4);
    } else if (!GPU && rows.column_stride == 1 && k + 8 <= columns) {
        x = load_unaligned(a);
    } else {
        UNROLLED (n, 8)
            if (whole || k + n < columns)
                LANE(REAL, x, n) = load_a(a + n * rows.column_stride);
    }
#if FP64
    return SCALED(x, scales[i]);
#else
    UNROLLED (n, 8)
        LANE(REAL, x, n) = AS_UNIT(LANE(REAL, x, n), scales[i]);
    return x;
#endif
}
#define LOAD_EIGHT(i, k) load_eight(SET_ARGUMENTS, i, k, false)
#define CENTRE(k) (IS_CENTRED ? FETCH_ALIGNED(REAL, 8, centre + (k)) : (eight)0)
#define COMMON_SCALE ldexp((REAL)1, scale_exponent(status[STATUS_EXTENT]))

#if SCREEN == SCREEN_TENSOR
#include "kernels/primitives/halves.h"
#endif
