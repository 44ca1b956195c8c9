/* The table of very long rows, a slice of their columns at a time. */
#include "daemon/ops/distance/distance.h"

#define GROUP 64
#define MOST_SLICE_COLUMNS 65536

struct slice {
    struct gc_layout layout;
    struct row_set set;
};

static void slice_init(struct run *run, struct slice *slice, const struct row_set *whole,
                       enum gc_dtype real, uint64_t width)
{
    slice->layout = *whole->layout;
    slice->layout.dtype = real;
    slice->layout.shape[1] = width;
    slice->set =
        row_set_of(whole->name, (struct view){&slice->layout,
                                              run_scratch(run, gc_layout_bytes(&slice->layout))});
}

static uint64_t values_each(const struct run *run)
{
    return run->device->is_gpu ? 1 : 1024;
}

static struct program slices_program(const struct run *run, struct measure measure,
                                     const struct row_set *set)
{
    struct program program = rows_program(&source_distance_slices, measure, set, set);
    program_define(&program, OPTION_COLUMN_MAJOR, set->layout->column_major);
    program_define(&program, OPTION_EACH, values_each(run));
    return program;
}

static void copy_slice(struct run *run, struct measure measure, const struct row_set *whole,
                       uint64_t left, const struct row_set *slice)
{
    const struct program program = slices_program(run, measure, whole);
    const uint64_t group_values = GROUP * values_each(run);
    FOR_STEPS (step, run, .total = gc_layout_count(slice->layout), .granule = group_values,
               .bytes = 2.0 * (double)gc_dtype_size(measure.real))
        RUN_LAUNCH(run, &program, &kernel_copy_slice, ceil_div(step.count, group_values), GROUP,
                   .a = whole->buffer, .scales = whole->scales, .rows = whole->rows,
                   .columns = whole->columns, .left = left, .width = slice->columns,
                   STEP_ARGS(step), .slice = slice->buffer);
}

void distance_in_slices(struct run *run, const struct work *whole, table_filler *fill)
{
    const struct measure measure = whole->measure;
    const uint64_t columns = whole->table.columns, slices = ceil_div(columns, MOST_SLICE_COLUMNS);
    const uint64_t width = round_up(ceil_div(columns, slices), 64);
    const uint64_t cells = whole->a.rows.count * whole->b.rows.count;
    struct slice a, b;
    slice_init(run, &a, &whole->a, measure.real, width);
    slice_init(run, &b, &whole->b, measure.real, width);
    const struct measure unfinished = {measure.metric == GC_EUCLIDEAN ? GC_SQEUCLIDEAN
                                       : measure.metric == GC_COSINE  ? GC_DOT
                                                                      : measure.metric,
                                       measure.real};
    const struct work part =
        distance_work(unfinished, a.set, b.set,
                      run_scratch(run, cells * gc_dtype_size(measure.real)), whole->knobs);
    const struct program program = slices_program(run, measure, &whole->a);
    const int mark = run->scratch_count;

    for (uint64_t left = 0; left < columns && run_makes_pass(run, left); left += width) {
        run_report(run, left, columns);
        copy_slice(run, measure, &whole->a, left, &a.set);
        copy_slice(run, measure, &whole->b, left, &b.set);
        fill(run, part);
        FOR_STEPS (step, run, .total = cells, .granule = GROUP, .bytes = 3 * whole->real_bytes)
            RUN_LAUNCH(run, &program, &kernel_join_slice, ceil_div(step.count, GROUP), GROUP,
                       .part = part.out, .out = whole->out, STEP_ARGS(step), .is_first = left == 0,
                       .is_last = left + width >= columns);
        if (run->scratch_count > mark)
            run_release(run, mark);
    }
}
