/* The table from a float64 product, on an H100's tensor cores. */
#include "daemon/ops/distance/distance.h"
#include "daemon/ops/primitives/main_loop.h"

#define TENSOR_GROUP 128
#define USUAL_DOWN 1
#define USUAL_ACROSS 6

enum { TENSOR_DOWN, TENSOR_ACROSS };

static void multiply(struct run *run, struct work work, uint64_t first_row, const uint64_t *knobs)
{
    const uint64_t down = knobs[TENSOR_DOWN], across = knobs[TENSOR_ACROSS];
    struct program program = rows_program(&source_distance_tensor, work.measure, &work.a, &work.b);
    program_define(&program, OPTION_DOWN, down);
    program_define(&program, OPTION_ACROSS, across);
    program_define(&program, OPTION_IN_FOURS,
                   work.a.rows.column_stride == 1 && work.b.rows.column_stride == 1 &&
                       work.table.columns % 4 == 0);
    struct buffer *squares[2] = {0};
    for (int of_b = 0; of_b < 2 && work.measure.metric != GC_DOT; of_b++) {
        const uint64_t count = (of_b ? work.b : work.a).rows.count;
        squares[of_b] = run_scratch(run, count * sizeof(double));
        FOR_STEPS (step, run, .total = count, .granule = TENSOR_GROUP, .bytes = work.a_row_bytes) {
            set_range(&work, &step);
            RUN_LAUNCH(run, &program, &kernel_square_rows, ceil_div(4 * step.count, TENSOR_GROUP),
                       TENSOR_GROUP, TABLE_ARGS(work), .of_b = of_b, .squares = squares[of_b]);
        }
    }
    const double cells = (double)(32 * down * 16 * across);
    const uint64_t b_tiles = ceil_div(work.b.rows.count, 16 * across);
    FOR_STEPS (step, run, .total = ceil_div(work.a.rows.count, 32 * down) * b_tiles,
               .first = first_row / (32 * down) * b_tiles, .bytes = cells * work.real_bytes,
               .flops = cells * 2 * (double)work.table.columns, .is_progress = work.is_progress) {
        set_range(&work, &step);
        RUN_LAUNCH(run, &program, &kernel_distance_tensor, step.count, TENSOR_GROUP,
                   TABLE_ARGS(work), .a_squares = squares[0], .b_squares = squares[1]);
    }
}

static void fill_tensor(struct run *run, struct work work)
{
    multiply(run, work, 0, work.knobs);
}

void distance_in_float64(struct run *run, struct work work, uint64_t first_row)
{
    multiply(run, work, first_row, (uint64_t[]){USUAL_DOWN, USUAL_ACROSS});
}

static const char *tensor_unsupported(const struct plan *plan, const struct device *device)
{
    const enum gc_metric metric = plan->args->distance.metric;
    const char *reason = warpgroups_unsupported(device);
    return reason             ? reason
           : plan->needs_fp64 ? "the distances are in float64"
           : metric == GC_MANHATTAN || metric == GC_CHEBYSHEV
               ? "it does not take manhattan or chebyshev"
               : NULL;
}

const struct distance_variant distance_tensor = {
    .variant =
        {
            .name = "tensor",
            .help = "for an H100 and many centroids: a float64 product on its tensor cores",
            .knobs = {[TENSOR_DOWN] = {"down", {USUAL_DOWN, 2}},
                      [TENSOR_ACROSS] = {"across", {USUAL_ACROSS, 4, 8}}},
            .unsupported = tensor_unsupported,
            .arithmetic = ON_FLOAT64_TENSOR_CORES,
        },
    .fill = fill_tensor,
};
