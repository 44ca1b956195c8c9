/* A band of BAND rows of A against FEW rows of B, for a GPU. Both pass through local memory SLICE
 * columns at a time, so A is read once and in runs, whatever its layout. A work-item keeps the
 * totals of EACH rows, which lie GROUP apart. The host's half is daemon/ops/primitives/band.h. */
#include "kernels/primitives/metric.h"

#pragma options A_COLUMN_MAJOR A_VECTOR EACH FEW SLICE

#define GROUP BAND_GROUP
#define BAND (GROUP * EACH)
#define BAND_ROW(m) ((m) * GROUP + (uint)get_local_id(0))
#define PITCH (BAND + 32 / SLICE) /* spreads a row's columns over the banks of local memory */
typedef WIDE(REAL, 4) quad;

/* Four work-items fetch each row of B. This one's is the SLOT-th, if that is below FEW. */
#define SLOT ((uint)get_local_id(0) / 4)

struct band {
    quad b[SLICE][FEW / 4];
    REAL a[SLICE > FEW ? SLICE : FEW][PITCH]; /* with room for the totals, between calls */
};

typedef WIDE(REAL, A_VECTOR) a_vector;
DEFINE_LOAD(load_a_vector, A, REAL, A_VECTOR, FETCH_ALIGNED)
#define ROW_LOADS (SLICE / A_VECTOR)
#define LOADS (ROW_LOADS * EACH)

/* Where in a slice a work-item's n-th vector begins: neighbours fetch neighbours in memory. */
#define ROW_OF(n)                                                                                  \
    (A_COLUMN_MAJOR ? BAND_ROW((n) % EACH) : id / ROW_LOADS + (n) * (GROUP / ROW_LOADS))
#define COLUMN_OF(n) (A_COLUMN_MAJOR ? (n) / EACH : id % ROW_LOADS * A_VECTOR)

/* Fetches from `count` columns of the first `height` rows at `a`. The rest are zeros. */
INLINE void fetch_slice(global const STORED(A) * a, struct rows rows, uint height, uint count,
                        a_vector x[LOADS])
{
    const uint id = get_local_id(0);
    a += A_COLUMN_MAJOR ? id : ROW_OF(0) * rows.row_stride + COLUMN_OF(0);
    UNROLLED (n, LOADS) {
        const bool is_inside = ROW_OF(n) < height && COLUMN_OF(n) < count;
        x[n] = is_inside ? load_a_vector(a + (A_COLUMN_MAJOR ? n % EACH * GROUP : 0)) : (a_vector)0;
        a += !A_COLUMN_MAJOR        ? GROUP / ROW_LOADS * rows.row_stride
             : n % EACH == EACH - 1 ? rows.column_stride
                                    : 0;
    }
}

/* totals[m][f] = the unfinished distance from row i0 + BAND_ROW(m) of A to the row of B that the
 * work-items of slot f name as `j`. Rows from t.end on give nonsense. `is_again` says that the last
 * call was for the same band, and that `band` has been left alone since. */
INLINE void band_totals(global const STORED(A) * a, global const REAL *a_scales,
                        global const STORED(B) * b, global const REAL *b_scales, struct table t,
                        ulong i0, ulong j, bool is_again, local struct band *band,
                        REAL totals[EACH][FEW])
{
    const uint id = get_local_id(0), height = min((ulong)BAND, t.end - i0), columns = t.columns;
    REAL scales[EACH];
    UNROLLED (m, EACH) {
        scales[m] = SCALED(1, a_scales[i0 + min(BAND_ROW(m), height - 1)]);
        UNROLLED (f, FEW)
            totals[m][f] = 0;
    }
#pragma unroll 1
    for (uint start = 0; start < columns; start += SLICE) {
        const uint count = min((uint)SLICE, columns - start);
        const bool has_a = is_again && columns <= SLICE;
        a_vector fetched[LOADS];
        REAL x[EACH], y[SLICE / 4];
        if (!has_a)
            fetch_slice(a + i0 * t.a.row_stride + start * t.a.column_stride, t.a, height, count,
                        fetched);
        UNROLLED (n, SLICE / 4)
            y[n] = SLOT < FEW && 4 * n + id % 4 < count ? B_AT(j, start + 4 * n + id % 4) : 0;
        /* With the loads on this side, they are all under way before the first is needed. */
        barrier(CLK_LOCAL_MEM_FENCE);
        if (!has_a)
            UNROLLED (n, LOADS)
                UNROLLED (c, A_VECTOR)
                    band->a[COLUMN_OF(n) + c][ROW_OF(n)] = LANE(REAL, fetched[n], c);
        if (SLOT < FEW)
            UNROLLED (n, SLICE / 4)
                ((local REAL *)band->b[4 * n + id % 4])[SLOT] = y[n];
        barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll 4
        for (uint k = 0; k < count; k++) {
            UNROLLED (m, EACH)
                x[m] = SCALED(band->a[k][BAND_ROW(m)], scales[m]);
            UNROLLED (q, FEW / 4) {
                const quad four = band->b[k][q];
                UNROLLED (m, EACH)
                    UNROLLED (n, 4)
                        totals[m][4 * q + n] =
                            TAKE(totals[m][4 * q + n], x[m], LANE(REAL, four, n));
            }
        }
    }
}
