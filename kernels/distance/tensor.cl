/* The table from a product in float64, on the tensor cores of an H100, which do that as fast as its
 * other cores multiply in float32. |x|^2 + |y|^2 - 2 x.y then keeps all of a float32's digits
 * unless it cancels to under 2^-28 of the squares; such a cell is worked out directly.
 *
 * A warp takes DOWN tiles of 16 rows of A by ACROSS tiles of 8 rows of B, and a group is 2 x 2
 * warps. Lane (g, t) = (lane / 4, lane % 4) supplies four columns of row g of each 8, and gets that
 * row's products with rows 2t and 2t + 1 of B. */
#include "kernels/primitives/metric.h"
#include "kernels/primitives/warp.h"

#pragma options ACROSS DOWN IN_FOURS

#define ROWS_A (2 * DOWN)
DEFINE_LOAD(load_a_four, A, float, 4, FETCH_ALIGNED)
DEFINE_LOAD(load_b_four, B, float, 4, FETCH_ALIGNED)

/* Columns k to k + 3 of a row, with 0 past the last. */
#define DEFINE_FOUR(name, tag, load_four, load_one)                                                \
    INLINE float4 name(global const STORED(tag) * row, ulong stride, uint k, uint columns)         \
    {                                                                                              \
        float4 x = 0;                                                                              \
        if (IN_FOURS && k < columns)                                                               \
            x = load_four(row + k);                                                                \
        UNROLLED (n, IN_FOURS ? 0 : 4)                                                             \
            if (k + n < columns)                                                                   \
                LANE(float, x, n) = load_one(row + (k + n) * stride);                              \
        return x;                                                                                  \
    }
DEFINE_FOUR(a_four, A, load_a_four, load_a)
DEFINE_FOUR(b_four, B, load_b_four, load_b)

INLINE double4 multiply_add(double4 upper, double4 lower, double4 y, double4 c)
{
    asm("mma.sync.aligned.m16n8k16.row.col.f64.f64.f64.f64 {%0, %1, %2, %3},"
        "{%4, %5, %6, %7, %8, %9, %10, %11}, {%12, %13, %14, %15}, {%0, %1, %2, %3};"
        : "+d"(c.x), "+d"(c.y), "+d"(c.z), "+d"(c.w)
        : "d"(upper.x), "d"(lower.x), "d"(upper.y), "d"(lower.y), "d"(upper.z), "d"(lower.z),
          "d"(upper.w), "d"(lower.w), "d"(y.x), "d"(y.y), "d"(y.z), "d"(y.w));
    return c;
}

/* squares[i] = |row i|^2, for rows `t.first` to `t.end` of A or of B. Four work-items to a row. */
kernel GROUP_OF(128) void square_rows(TABLE_PARAMETERS, uint of_b, global double *restrict squares)
{
    const ulong i = min(t.first + get_global_id(0) / 4, t.end - 1);
    double total = 0;
#pragma unroll 4
    for (uint k = get_local_id(0) % 4 * 4; k < t.columns; k += 16) {
        const double4 x =
            convert_double4(of_b ? b_four(b + i * t.b.row_stride, t.b.column_stride, k, t.columns)
                                 : a_four(a + i * t.a.row_stride, t.a.column_stride, k, t.columns));
        total += dot(x, x);
    }
    total += warp_xor_double(total, 1);
    squares[i] = total + warp_xor_double(total, 2);
}

kernel GROUP_OF(128) void distance_tensor(TABLE_PARAMETERS, global const double *restrict a_squares,
                                          global const double *restrict b_squares)
{
    const uint id = get_local_id(0), g = id % 32 / 4, quarter = id % 4, columns = t.columns;
    const ulong tile = t.first + get_group_id(0);
    const ulong b_tiles = (t.b.count + 16 * ACROSS - 1) / (16 * ACROSS);
    const ulong i0 = (tile / b_tiles * 2 + id / 64) * 16 * DOWN + g;
    const ulong j0 = (tile % b_tiles * 2 + id / 32 % 2) * 8 * ACROSS;

    /* Rows past the end repeat the last. */
    global const STORED(A) * x_rows[ROWS_A];
    global const STORED(B) * y_rows[ACROSS];
    float4 x_next[ROWS_A], y_next[ACROSS];
    UNROLLED (m, ROWS_A) {
        x_rows[m] = a + min(i0 + 8 * m, t.a.count - 1) * t.a.row_stride;
        x_next[m] = a_four(x_rows[m], t.a.column_stride, 4 * quarter, columns);
    }
    UNROLLED (n, ACROSS) {
        y_rows[n] = b + min(j0 + 8 * n + g, t.b.count - 1) * t.b.row_stride;
        y_next[n] = b_four(y_rows[n], t.b.column_stride, 4 * quarter, columns);
    }

    double4 products[DOWN][ACROSS] = {{0}};
#pragma unroll 1
    for (uint start = 0; start < columns; start += 16) {
        const uint next = start + 16 + 4 * quarter;
        double4 x[ROWS_A];
        UNROLLED (m, ROWS_A) {
            x[m] = convert_double4(x_next[m]);
            x_next[m] = a_four(x_rows[m], t.a.column_stride, next, columns);
        }
        UNROLLED (n, ACROSS) {
            const double4 y = convert_double4(y_next[n]);
            y_next[n] = b_four(y_rows[n], t.b.column_stride, next, columns);
            UNROLLED (m, DOWN)
                products[m][n] = multiply_add(x[2 * m], x[2 * m + 1], y, products[m][n]);
        }
    }

    /* A bit for each of this lane's cells that has cancelled, or is not a number. */
    ulong cancelled = 0;
    double xx[ROWS_A];
    UNROLLED (m, ROWS_A)
        xx[m] = METRIC == DOT ? 0 : a_squares[min(i0 + 8 * m, t.a.count - 1)];
    UNROLLED (n, ACROSS) {
        const ulong j = j0 + 8 * n + 2 * quarter;
        const double2 yy = METRIC == DOT ? 0
                                         : (double2)(b_squares[min(j, t.b.count - 1)],
                                                     b_squares[min(j + 1, t.b.count - 1)]);
        UNROLLED (m, ROWS_A) {
            double2 total = m % 2 ? products[m / 2][n].hi : products[m / 2][n].lo;
            if (METRIC == COSINE) /* only a row of zeros has so small a square */
                total *= rsqrt(fmax(xx[m], DBL_MIN)) * rsqrt(fmax(yy, DBL_MIN));
            if (!IS_PRODUCT) {
                total = fma(-2, total, xx[m] + yy);
                const double2 least = (xx[m] + yy) * 0x1p-28;
                cancelled |= (ulong)(!(total.x >= least.x) + 2 * !(total.y >= least.y))
                             << 2 * (n * ROWS_A + m);
            }
            const float2 cells = {finish(total.x), finish(total.y)};
            global float *to = out + (i0 + 8 * m) * t.b.count + j;
            if (i0 + 8 * m >= t.a.count || j >= t.b.count)
                continue;
            if (t.b.count % 2 == 0) {
                *(global float2 *)to = cells;
            } else {
                to[0] = cells.x;
                if (j + 1 < t.b.count)
                    to[1] = cells.y;
            }
        }
    }
    for (; cancelled; cancelled &= cancelled - 1) {
        const uint bit = 63 - clz(cancelled & -cancelled);
        const ulong i = i0 + bit / 2 % ROWS_A * 8,
                    j = j0 + bit / 2 / ROWS_A * 8 + 2 * quarter + bit % 2;
        if (i >= t.a.count || j >= t.b.count)
            continue;
        float total = 0;
#pragma unroll 4
        for (uint k = 0; k < columns; k++)
            total = TAKE(total, A_AT(i, k), B_AT(j, k));
        out[i * t.b.count + j] = finish(total);
    }
}
