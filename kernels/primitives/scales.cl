/* The scales of rows.cl in float64, for a device that has none. A work-item takes a row of A. */
#include "kernels/primitives/metric.h"

kernel void find_scales(global const STORED(A) *restrict a, struct rows rows, uint columns,
                        ulong first, ulong end, global float64 *restrict scales)
{
    const ulong i = first + get_global_id(0);
    if (i >= end)
        return;
    float64 squares = F64(0);
    for (uint k = 0; k < columns; k++) {
        const float64 x = load_a_64(a + i * rows.row_stride + k * rows.column_stride);
        squares = f64_fma(x, x, squares);
    }
    scales[i] = f64_equal(squares, F64(0)) ? squares : f64_div(F64(1), f64_sqrt(squares));
}
