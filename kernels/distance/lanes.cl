/* For CPUs: one work-item takes a block of rows of A, with LANES lanes at a time and no barrier. */
#include "kernels/primitives/metric.h"

#pragma options BLOCK IN_STRIPS SHORT_ROW

#define COLUMN_TAG A
#define COLUMN_TYPE REAL
#include "kernels/primitives/columns.h"

typedef column_t vector;
#define TOGETHER 4

INLINE REAL join_lanes(vector totals)
{
#if LANES == 16
    const WIDE(REAL, 8) eight = JOIN(totals.lo, totals.hi);
#else
    const vector eight = totals;
#endif
    const WIDE(REAL, 4) four = JOIN(eight.lo, eight.hi);
    const WIDE(REAL, 2) two = JOIN(four.lo, four.hi);
    return JOIN(two.x, two.y);
}

INLINE vector scales_from(global const REAL *of_rows, ulong first, ulong end)
{
    vector scales = 1;
    for (int lane = 0; METRIC == COSINE && lane < LANES && first + lane < end; lane++)
        LANE(REAL, scales, lane) = of_rows[first + lane];
    return scales;
}

/* Row-major A, of up to SHORT_ROW columns, against a few rows of B, packed. A's rows are transposed
 * so that the lanes run across them. */
kernel GROUP_OF(1) void distance_transposed(TABLE_PARAMETERS, global const REAL *restrict packed)
{
    const struct matrix rows = {a, t.a.count, t.columns};
    const ulong start = t.first + get_group_id(0) * BLOCK, end = min(start + BLOCK, t.end);
    vector x[(SHORT_ROW + 15) / 16 * 16];
    for (ulong first = start; first < end; first += LANES) {
        const int count = min((ulong)LANES, end - first);
        load_columns(rows, first, 0, t.columns, x);
        const vector scales = scales_from(a_scales, first, end);
        for (ulong j = 0; j < t.b.count; j += TOGETHER) {
            vector totals[TOGETHER] = {0}, cells[TOGETHER];
            for (ulong k = 0; k < t.columns; k++)
                UNROLLED (n, TOGETHER) {
                    const vector y = packed[min(j + n, t.b.count - 1) * t.columns + k];
                    totals[n] = TAKE(totals[n], SCALED(x[k], scales), y);
                }
            UNROLLED (n, TOGETHER)
                cells[n] = totals[n];
            for (int n = 0; n < TOGETHER && j + n < t.b.count; n++)
                for (int lane = 0; lane < count; lane++)
                    CELL(first + lane, j + n) = finish(LANE(REAL, cells[n], lane));
        }
    }
}

/* The same for longer rows, with the lanes along a row. Its last vector overlaps the one before. */
kernel GROUP_OF(1) void distance_along(TABLE_PARAMETERS, global const REAL *restrict packed)
{
    const ulong first = t.first + get_group_id(0) * BLOCK, whole = t.columns / LANES * LANES;
    const ulong last = t.columns - LANES;
    WIDE(MASK(COMPUTE), LANES) is_new;
    for (int lane = 0; lane < LANES; lane++)
        LANE(MASK(COMPUTE), is_new, lane) = last + lane < whole ? 0 : -1;
    for (ulong i = first; i < min(first + BLOCK, t.end); i++)
        for (ulong j = 0; j < t.b.count; j++) {
#define X(k) SCALED(load_cell_run(a + i * t.columns + (k)), a_scales[i])
#define Y(k) FETCH_UNALIGNED(REAL, LANES, packed + j * t.columns + (k))
            vector totals = 0;
            for (ulong k = 0; k < whole; k += LANES) {
                LOOK_AHEAD(a + i * t.columns + k);
                totals = TAKE(totals, X(k), Y(k));
            }
            if (whole < t.columns) {
                LOOK_AHEAD(a + i * t.columns + whole);
                totals = is_new ? TAKE(totals, X(last), Y(last)) : totals;
            }
            CELL(i, j) = finish(join_lanes(totals));
        }
}

/* Column-major A against a few rows of B, packed. The lanes run across rows. */
kernel GROUP_OF(1) void distance_across(TABLE_PARAMETERS, global const REAL *restrict packed)
{
    const ulong first = t.first + get_group_id(0) * BLOCK;
    const int rows = min((ulong)BLOCK, t.end - first), vectors = rows / LANES;
    for (ulong j = 0; j < t.b.count; j++) {
        vector totals[BLOCK / LANES] = {0};
        REAL *each = (REAL *)totals;
        for (ulong k = 0; k < t.columns; k++) {
            global const STORED(A) *column = a + k * t.a.count + first;
            const REAL y = packed[j * t.columns + k];
            for (int v = 0; v < vectors; v++) {
                PREFETCH(column + t.a.count + v * LANES);
                const vector x = SCALED(load_cell_run(column + v * LANES),
                                        FETCH_UNALIGNED(REAL, LANES, a_scales + first + v * LANES));
                totals[v] = TAKE(totals[v], x, (vector)y);
            }
            for (int i = vectors * LANES; i < rows; i++)
                each[i] = TAKE(each[i], A_AT(first + i, k), y);
        }
        for (int i = 0; i < rows; i++)
            CELL(first + i, j) = finish(each[i]);
    }
}

#define PANEL (2 * LANES)
#define PANEL_TOGETHER (VECTOR_REGISTERS == 32 ? 4 : 2)
#define PANEL_COLUMNS 256 /* a panel fills a first-level cache */

/* Many against many. A work-item takes PANEL rows of B and lays them out by column, so that the
 * lanes run across them; then it passes its block of A over that panel, PANEL_TOGETHER rows at a
 * time. With IN_STRIPS, LANES rows of A are first converted in vectors, which in F order also reads
 * each line once. Rows longer than a panel leave their running totals in `out`. */
kernel GROUP_OF(1) void distance_panels(TABLE_PARAMETERS)
{
    const struct matrix rows = {a, t.a.count, t.columns, t.a.row_stride == 1};
    const ulong item = t.first + get_group_id(0), panels = (t.b.count + PANEL - 1) / PANEL;
    const ulong first = item / panels * BLOCK, end = min(first + BLOCK, t.a.count);
    const ulong j0 = item % panels * PANEL;
    const int wide = min((ulong)PANEL, t.b.count - j0);
    vector panel[PANEL_COLUMNS][2], strip[PANEL_COLUMNS];

    for (ulong k0 = 0; k0 < t.columns; k0 += PANEL_COLUMNS) {
        const int columns = min((ulong)PANEL_COLUMNS, t.columns - k0);
        for (int j = 0; j < PANEL; j++)
            for (int k = 0; k < columns; k++)
                LANE(REAL, panel[k], j) = j < wide ? B_AT(j0 + j, k0 + k) : 0;

        for (ulong i0 = first; i0 < end; i0 += PANEL_TOGETHER) {
            const int lane = (i0 - first) % LANES;
            if (IN_STRIPS && lane == 0) {
                load_columns(rows, i0, k0, columns, strip);
                const vector scales = scales_from(a_scales, i0, end);
                for (int k = 0; METRIC == COSINE && k < columns; k++)
                    strip[k] *= scales;
            }
            vector totals[PANEL_TOGETHER][2] = {{0}}, cells[PANEL_TOGETHER][2];
            for (int k = 0; k < columns; k++)
                UNROLLED (m, PANEL_TOGETHER) {
                    const vector x = IN_STRIPS ? LANE(REAL, strip[k], lane + m)
                                               : A_AT(min(i0 + m, end - 1), k0 + k);
                    UNROLLED (n, 2)
                        totals[m][n] = TAKE(totals[m][n], x, panel[k][n]);
                }
            UNROLLED (m, PANEL_TOGETHER)
                UNROLLED (n, 2)
                    cells[m][n] = totals[m][n];
            for (int m = 0; m < PANEL_TOGETHER && i0 + m < end; m++) {
                global REAL *to = out + (i0 + m) * t.b.count + j0;
                for (int j = 0; j < wide; j++) {
                    const REAL before = k0 ? to[j] : 0;
                    const REAL total = JOIN(before, LANE(REAL, cells[m], j));
                    to[j] = k0 + columns == t.columns ? finish(total) : total;
                }
            }
        }
    }
}
