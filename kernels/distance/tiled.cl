/* Many rows against many, at the speed of the arithmetic. A group of 16 x 16 work-items takes one
 * TILE x TILE tile of the table, and each keeps EACH x EACH cells of it in registers. The rows pass
 * through local memory SLICE columns at a time, while the next slice is on its way from global. */
#include "kernels/primitives/metric.h"

#pragma options A_COLUMN_MAJOR A_VECTOR B_COLUMN_MAJOR B_VECTOR EACH SLICE

#define SIDE 16
#define GROUP (SIDE * SIDE)
#define TILE (SIDE * EACH)
#define LOADS (TILE * SLICE / GROUP)
#define PITCH (TILE + 4) /* spreads a row's columns over the banks of local memory */
typedef WIDE(REAL, 4) quad;

/* Where in a slice of A or B a work-item's n-th vector begins: neighbours fetch neighbours in
 * memory. */
#define a_width A_VECTOR
#define b_width B_VECTOR
#define a_by_column A_COLUMN_MAJOR
#define b_by_column B_COLUMN_MAJOR
#define NTH(x, n) (((n) * GROUP + id) * x##_width)
#define ROW_OF(x, n) (x##_by_column ? NTH(x, n) % TILE : NTH(x, n) / SLICE)
#define COLUMN_OF(x, n) (x##_by_column ? NTH(x, n) / TILE : NTH(x, n) % SLICE)
DEFINE_LOAD(load_a_vector, A, REAL, A_VECTOR, FETCH_ALIGNED)
DEFINE_LOAD(load_b_vector, B, REAL, B_VECTOR, FETCH_ALIGNED)

/* Rows past the end repeat the last, and columns past it are 0, which adds to no metric. */
#define FETCH_SLICE(x, first, last, start)                                                         \
    UNROLLED (n, LOADS / x##_width) {                                                              \
        const ulong row = first + min(ROW_OF(x, n), last);                                         \
        const uint k = (start) + COLUMN_OF(x, n);                                                  \
        x##_next[n] = 0;                                                                           \
        if (k < columns)                                                                           \
            x##_next[n] =                                                                          \
                SCALED(load_##x##_vector(x + row * t.x.row_stride + k * t.x.column_stride),        \
                       x##_scales[row]);                                                           \
    }
#define SHARE_SLICE(x)                                                                             \
    UNROLLED (n, LOADS / x##_width)                                                                \
        UNROLLED (c, x##_width)                                                                    \
            x##_slice[side][COLUMN_OF(x, n) + c][ROW_OF(x, n)] = LANE(REAL, x##_next[n], c);

/* A work-item's cells come in runs of four, and the runs of a group's row lie side by side. */
#define IN_TILE(place, n) (((n) / 4 * SIDE + (place)) * 4 + (n) % 4)

kernel GROUP_OF(GROUP) void distance_tiled(TABLE_PARAMETERS)
{
    local REAL a_slice[2][SLICE][PITCH] __attribute__((aligned(32)));
    local REAL b_slice[2][SLICE][PITCH] __attribute__((aligned(32)));
    const uint id = get_local_id(0), down = id / 32 * 2 + id % 2, across = id / 2 % SIDE;
    const ulong tile = t.first + get_group_id(0), b_tiles = (t.b.count + TILE - 1) / TILE;
    const ulong i0 = tile / b_tiles * TILE, j0 = tile % b_tiles * TILE;
    const uint last_i = min((ulong)TILE, t.a.count - i0) - 1;
    const uint last_j = min((ulong)TILE, t.b.count - j0) - 1, columns = t.columns;

    WIDE(REAL, A_VECTOR) a_next[LOADS / A_VECTOR];
    WIDE(REAL, B_VECTOR) b_next[LOADS / B_VECTOR];
    if (!A_COLUMN_MAJOR)
        t.a.column_stride = 1;
    if (!B_COLUMN_MAJOR)
        t.b.column_stride = 1;

    REAL totals[EACH][EACH] = {{0}};
    FETCH_SLICE(a, i0, last_i, 0)
    FETCH_SLICE(b, j0, last_j, 0)
    for (uint start = 0, side = 0; start < columns; start += SLICE, side ^= 1) {
        SHARE_SLICE(a)
        SHARE_SLICE(b)
        barrier(CLK_LOCAL_MEM_FENCE);
        FETCH_SLICE(a, i0, last_i, start + SLICE)
        FETCH_SLICE(b, j0, last_j, start + SLICE)
#pragma unroll 2 /* any more, and an H100 has registers for only one group on each compute unit */
        for (uint k = 0; k < SLICE; k++) {
            quad x[EACH / 4], y[EACH / 4];
            UNROLLED (q, EACH / 4) {
                x[q] = *(local quad *)&a_slice[side][k][IN_TILE(down, 4 * q)];
                y[q] = *(local quad *)&b_slice[side][k][IN_TILE(across, 4 * q)];
            }
            UNROLLED (m, EACH)
                UNROLLED (n, EACH)
                    totals[m][n] = TAKE(totals[m][n], LANE(REAL, x[m / 4], m % 4),
                                        LANE(REAL, y[n / 4], n % 4));
        }
    }

    UNROLLED (m, EACH)
        UNROLLED (q, EACH / 4) {
            const uint i = IN_TILE(down, m), j = IN_TILE(across, 4 * q);
            global REAL *to = out + (i0 + i) * t.b.count + j0 + j;
            quad cells;
            UNROLLED (n, 4)
                LANE(REAL, cells, n) = finish(totals[m][4 * q + n]);
            if (i <= last_i && j <= last_j && t.b.count % 4 == 0)
                *(global quad *)to = cells;
            else if (i <= last_i)
                UNROLLED (n, 4)
                    if (j + n <= last_j)
                        to[n] = LANE(REAL, cells, n);
        }
}
