/* The sums of update.cl with no sort, for a GPU and up to LABELS clusters. A group takes one run of
 * the points (A) and one tile of GROUP columns; the last tile is the weights alone. A work-item
 * keeps to one column, and has a total of its own for each cluster, so nothing is shared until the
 * end. Each cluster's rows in a run are a piece. */
#include "kernels/primitives/metric.h"

#pragma options GROUP LABELS WEIGHTED

#define DEPTH 16
DEFINE_LOAD(load_value, A, VALUE(A), 1, FETCH_ALIGNED)

kernel GROUP_OF(GROUP) void sum_in_groups(global const STORED(A) *restrict a, struct rows rows,
                                          ulong columns, global const double *restrict weights,
                                          global const double *restrict scales,
                                          global const uint2 *restrict labels,
                                          global uint2 *restrict starts, uint k, ulong run_rows,
                                          ulong runs, uint first_group,
                                          global double *restrict sums)
{
    local double totals[LABELS][GROUP];
    const uint id = get_local_id(0), tiles = (columns + GROUP - 1) / GROUP + 1;
    const uint group = first_group + get_group_id(0), run = group / tiles, tile = group % tiles;
    const uint left = min((ulong)tile * GROUP, columns);
    const uint width = clamp((uint)columns - left, 1U, (uint)GROUP), depth = GROUP / width;
    const uint end = min((run + 1) * run_rows, rows.count), lane = id / width;
    const bool has_values = left < columns;
    UNROLLED (label, LABELS)
        totals[label][id] = 0;

    a += (left + id % width) * rows.column_stride;
    for (uint first = run * run_rows; first < end; first += DEPTH * depth) {
        uint label[DEPTH];
        VALUE(A) x[DEPTH];
        double weight[DEPTH];
        UNROLLED (n, DEPTH) {
            const uint i = min(first + n * depth + lane, end - 1);
            label[n] = labels[i].x;
            x[n] = has_values ? load_value(a + i * rows.row_stride) : 1;
            weight[n] = SCALED(WEIGHTED ? weights[i] : 1, has_values ? scales[i] : 1);
        }
        /* Otherwise NVIDIA's compiler puts each load off until its turn. */
        barrier(CLK_LOCAL_MEM_FENCE);
        UNROLLED (n, DEPTH)
            totals[label[n]][id] += first + n * depth + lane < end ? x[n] * weight[n] : 0;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint cell = id; cell < k * width; cell += GROUP) {
        const uint label = cell / width, column = cell % width;
        double total = 0;
        for (uint part = 0; part < depth; part++)
            total += totals[label][part * width + column];
        sums[(label * runs + run) * (columns + 1) + left + column] = total;
    }
    if (run == 0 && tile == 0 && id <= k)
        starts[id] = (uint2)(0, id * runs);
}
