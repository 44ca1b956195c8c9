/* For CPU kernels whose lanes run across rows, so that a short row wastes none and no lanes need
 * joining. The includer defines COLUMN_TAG, of the array, and COLUMN_TYPE and LANES, of a vector.
 */
#include "kernels/primitives/transpose.h"

#pragma options LANES

#define MOST_DEALT 4

typedef WIDE(COLUMN_TYPE, LANES) column_t;
DEFINE_LOAD(load_cell_run, COLUMN_TAG, COLUMN_TYPE, LANES, FETCH_UNALIGNED)
DEFINE_LOAD(load_cell, COLUMN_TAG, COLUMN_TYPE, 1, FETCH_UNALIGNED)

struct matrix {
    global const STORED(COLUMN_TAG) * cells;
    ulong rows, columns;
    bool column_major;
};

/* For rows of `columns` values, a constant, and too few to repay transposing a whole square. */
INLINE void deal_columns(global const STORED(COLUMN_TAG) * from, int columns, column_t *to)
{
    column_t runs[MOST_DEALT];
    UNROLLED (n, MOST_DEALT)
        if (n < columns) {
            LOOK_AHEAD(from + n * LANES);
            runs[n] = load_cell_run(from + n * LANES);
        }
    UNROLLED (k, MOST_DEALT)
        if (k < columns) {
            column_t column;
            UNROLLED (lane, LANES) {
                const int cell = lane * columns + k;
                LANE(COLUMN_TYPE, column, lane) =
                    LANE(COLUMN_TYPE, runs[cell / LANES], cell % LANES);
            }
            to[k] = column;
        }
}

/* to[k] = column k0 + k of the LANES rows from `first` on, for k below `count`. `to` has room for a
 * multiple of LANES. Past the last row, lanes repeat it. */
INLINE void load_columns(struct matrix m, ulong first, ulong k0, int count, column_t *to)
{
    const ulong start = m.column_major ? k0 * m.rows + first : first * m.columns + k0;
    global const STORED(COLUMN_TAG) *from = m.cells + start;
    const ulong reach = (LANES - 1) * m.columns + (count + LANES - 1) / LANES * LANES;
    if (first + LANES > m.rows || (!m.column_major && start + reach > m.rows * m.columns)) {
        for (int lane = 0; lane < LANES; lane++) {
            const ulong i = min((ulong)lane, m.rows - 1 - first);
            for (int k = 0; k < count; k++)
                LANE(COLUMN_TYPE, to[k], lane) =
                    load_cell(from + (m.column_major ? k * m.rows + i : i * m.columns + k));
        }
    } else if (m.column_major) {
        for (int k = 0; k < count; k++) {
            PREFETCH(from + k * m.rows + 2 * LANES);
            to[k] = load_cell_run(from + k * m.rows);
        }
    } else if (m.columns <= MOST_DEALT) {
        UNROLLED (n, MOST_DEALT)
            if (m.columns == n + 1)
                deal_columns(from, n + 1, to);
    } else {
        /* A square may reach into the rows that follow; those columns are never used. */
        global const STORED(COLUMN_TAG) *ahead =
            m.cells + first * m.columns + max(LANES * m.columns, AHEAD_BYTES / sizeof *from) +
            k0 * LANES;
        for (int k = 0; k < count; k += LANES) {
            column_t square[LANES];
            UNROLLED (i, LANES) {
                PREFETCH(ahead + (k + i) * LANES);
                square[i] = load_cell_run(from + i * m.columns + k);
            }
            TRANSPOSE(COLUMN_TYPE, LANES, square);
            UNROLLED (i, LANES)
                to[k + i] = square[i];
        }
    }
}
