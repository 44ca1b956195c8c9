/* The table from a float64 product, on an H100's tensor cores. */
#include "daemon/ops/distance.h"
#include "daemon/ops/sweep.h"
#include "kernels.h"

#define TENSOR_GROUP 128
#define USUAL_DOWN 1
#define USUAL_ACROSS 6

enum { TENSOR_DOWN, TENSOR_ACROSS };

static void multiply(struct run *run, struct work work, uint64_t first_row, const uint64_t *knobs)
{
    const uint64_t down = knobs[TENSOR_DOWN], across = knobs[TENSOR_ACROSS];
    struct program program = rows_program(&kernel_distance_tensor, work.measure, &work.a, &work.b);
    program_define(&program, "DOWN", down);
    program_define(&program, "ACROSS", across);
    program_define(&program, "IN_FOURS",
                   work.a.rows.column_stride == 1 && work.b.rows.column_stride == 1 &&
                       work.table.columns % 4 == 0);
    struct buffer *squares[2] = {0};
    for (int of_b = 0; of_b < 2 && work.measure.metric != GC_DOT; of_b++) {
        const uint64_t count = (of_b ? work.b : work.a).rows.count;
        squares[of_b] = run_scratch(run, count * sizeof(double));
        FOR_STEPS (step, run, .total = count, .granule = TENSOR_GROUP, .bytes = work.a_row_bytes) {
            set_range(&work, &step);
            RUN_LAUNCH(run, &program, "square_rows", ceil_div(4 * step.count, TENSOR_GROUP),
                       TENSOR_GROUP,
                       {TABLE_ARGS(run, work), ARG_U32(of_b), ARG_BUFFER(squares[of_b])});
        }
    }
    const double cells = (double)(32 * down * 16 * across);
    const uint64_t b_tiles = ceil_div(work.b.rows.count, 16 * across);
    FOR_STEPS (step, run, .total = ceil_div(work.a.rows.count, 32 * down) * b_tiles,
               .first = first_row / (32 * down) * b_tiles, .bytes = cells * work.real_bytes,
               .flops = cells * 2 * (double)work.table.columns, .is_progress = true) {
        set_range(&work, &step);
        RUN_LAUNCH(run, &program, "distance_tensor", step.count, TENSOR_GROUP,
                   {TABLE_ARGS(run, work), ARG_BUFFER(squares[0]), ARG_BUFFER(squares[1])});
    }
}

static void run_tensor(struct run *run)
{
    multiply(run, distance_begin(run, false), 0, run->knobs);
}

void distance_in_float64(struct run *run, struct work work, uint64_t first_row)
{
    multiply(run, work, first_row, (uint64_t[]){USUAL_DOWN, USUAL_ACROSS});
}

static const char *tensor_lacks(const struct plan *plan, const struct device *device)
{
    const enum gc_metric metric = plan->args->distance.metric;
    const char *lack = sweep_lacks_warpgroups(device);
    return lack                                               ? lack
           : plan->needs_fp64                                 ? "the distances are in float64"
           : metric == GC_MANHATTAN || metric == GC_CHEBYSHEV ? "the metric is not a product"
                                                              : NULL;
}

/* With fewer columns, writing the table is what takes the time. */
static bool tensor_suits(const struct plan *plan, const struct device *device)
{
    return plan->args->distance.points.layout.shape[1] >= 16;
}

const struct variant distance_tensor = {
    .name = "tensor",
    .help = "for an H100 and many centroids: a float64 product on its tensor cores",
    .run = run_tensor,
    .knobs = {[TENSOR_DOWN] = {"down", {USUAL_DOWN, 2}},
              [TENSOR_ACROSS] = {"across", {USUAL_ACROSS, 4, 8}}},
    .automatic = AUTO_ON_GPU,
    .suits = tensor_suits,
    .lacks = tensor_lacks,
    .arithmetic = ON_FLOAT64_TENSOR_CORES,
};
