#include "daemon/ops/primitives/rows.h"

#include "daemon/ops/primitives/addressing.h"

#include <inttypes.h>
#include <math.h>

#define GROUP 64
#define SLICE_COLUMNS 16384 /* the most of a row that a work-item inspects */
#define ROWS_ACROSS 512     /* to a work-item of inspect_across */

_Static_assert(GC_SQEUCLIDEAN == SQEUCLIDEAN && GC_EUCLIDEAN == EUCLIDEAN && GC_COSINE == COSINE &&
                   GC_DOT == DOT && GC_MANHATTAN == MANHATTAN && GC_CHEBYSHEV == CHEBYSHEV,
               "kernels number the metrics as the protocol does");

static int check_one(const char *name, const struct gc_layout *layout, struct gc_error *err)
{
    if (layout->bricks)
        return gc_fail(err, GC_ERR_INVALID, "%s holds bricks, not rows", name);
    if (layout->ndim != 2)
        return gc_fail(err, GC_ERR_INVALID,
                       "%s must be [rows, columns], but its shape is %s; a single row is [1, d]",
                       name, gc_shape_text(layout).text);
    if (layout->shape[1] == 0)
        return gc_fail(err, GC_ERR_INVALID, "%s has no columns", name);
    if (layout->shape[1] > MAX_COLUMNS)
        return gc_fail(err, GC_ERR_TOO_LARGE, "%s has %" PRIu64 " columns; the limit is 2^30", name,
                       layout->shape[1]);
    return 0;
}

int rows_check(const char *a_name, const struct gc_layout *a, const char *b_name,
               const struct gc_layout *b, struct gc_error *err)
{
    if (check_one(a_name, a, err) < 0 || check_one(b_name, b, err) < 0)
        return err->code;
    if (a->shape[1] != b->shape[1])
        return gc_fail(err, GC_ERR_INVALID, "%s has %" PRIu64 " columns but %s has %" PRIu64,
                       a_name, a->shape[1], b_name, b->shape[1]);
    return 0;
}

enum gc_dtype rows_real_type(const struct gc_layout *a, const struct gc_layout *b)
{
    return real_type_for(a->dtype) == GC_FLOAT64 ? GC_FLOAT64 : real_type_for(b->dtype);
}

double metric_flops(enum gc_metric metric)
{
    return metric == GC_SQEUCLIDEAN || metric == GC_EUCLIDEAN ? 3 : 2;
}

struct row_set row_set_of(const char *name, struct view view)
{
    const struct gc_layout *layout = view.layout;
    const uint64_t count = layout->shape[0], columns = layout->shape[1];
    return (struct row_set){
        .name = name,
        .layout = layout,
        .rows = layout->column_major ? (struct rows){count, 1, count}
                                     : (struct rows){count, columns, 1},
        .columns = columns,
        .buffer = view.buffer,
        .stream = view.stream,
    };
}

struct gc_text rows_place_text(const struct row_set *set, uint64_t row)
{
    struct gc_text place = {""};
    if (set->problem_rows)
        gc_append(place.text, sizeof place.text, "problem %" PRIu64 ", ", row / set->problem_rows);
    gc_append(place.text, sizeof place.text, "row %" PRIu64,
              set->problem_rows ? row % set->problem_rows : row);
    return place;
}

struct gc_text rows_problem_text(const struct row_set *set, uint64_t problem)
{
    struct gc_text prefix = {""};
    if (set->problem_rows)
        gc_append(prefix.text, sizeof prefix.text, "problem %" PRIu64 ": ", problem);
    return prefix;
}

struct stream_piece rows_in_pieces(const struct run *run, const struct row_set *set,
                                   uint64_t granule)
{
    const uint64_t planes = set->layout->column_major ? set->columns : 1;
    return (struct stream_piece){
        set->stream,     set->buffer,
        set->rows.count, set->columns / planes * gc_dtype_size(set->layout->dtype),
        planes,          granule ? granule : run->device->alignment_bytes / sizeof(float)};
}

struct row_set rows_of_piece(const struct row_set *set, const struct stream_piece *piece)
{
    struct row_set part = *set;
    part.rows.count = piece->count;
    part.rows.column_stride = set->layout->column_major ? piece->count : 1;
    part.first_row = piece->first;
    part.buffer = piece->buffer;
    part.stream = NULL;
    return part;
}

struct program rows_program(const struct kernel_source *source, struct measure measure,
                            const struct row_set *a, const struct row_set *b)
{
    struct program program = {.source = source};
    program_define(&program, OPTION_METRIC, measure.metric);
    define_dtype(&program, OPTION_COMPUTE, measure.real);
    define_dtype(&program, OPTION_A, a->layout->dtype);
    define_dtype(&program, OPTION_B, b->layout->dtype);
    return program;
}

uint64_t rows_vector(const struct row_set *set)
{
    return set->layout->column_major ? 1 : pow2_dividing(set->columns, 4);
}

void define_centring(struct program *program, const struct device *device,
                     const struct row_set *set)
{
    program_define(program, OPTION_IN_FOURS,
                   device->is_gpu && set->rows.column_stride == 1 && set->columns % 4 == 0);
}

static uint64_t inspectors(const struct run *run, const struct row_set *set)
{
    return run->device->ptx_level && !set->layout->column_major && set->columns >= 32 ? 16 : 1;
}

static struct program prepare_program(const struct run *run, struct measure measure,
                                      const struct row_set *set)
{
    if (measure.metric != GC_COSINE) /* the others are prepared alike, so they share a program */
        measure.metric = GC_SQEUCLIDEAN;
    struct program program = rows_program(&source_primitives_rows, measure, set, set);
    program_define(&program, OPTION_SUBGROUP, inspectors(run, set));
    program_define(&program, OPTION_FINITE_ONLY, measure.finite_only);
    program_define(&program, OPTION_SLICE, SLICE_COLUMNS);
    program_define(&program, OPTION_ACROSS, ROWS_ACROSS);
    return program;
}

static void refuse_slice(struct run *run, const struct program *program, const struct row_set *set,
                         uint64_t slice, struct buffer *found)
{
    const uint64_t slices = ceil_div(set->columns, SLICE_COLUMNS), row = slice / slices;
    const uint64_t start = slice % slices * SLICE_COLUMNS,
                   end = min_u64(start + SLICE_COLUMNS, set->columns);
    uint64_t column, bits = 0;
    RUN_LAUNCH(run, program, &kernel_inspect_cells, 1, 1, .a = set->buffer, .rows = set->rows,
               .i = row, .k = start, .end = end, .column = found);
    run_read(run, &column, found, 0, sizeof column);
    if (column == end) {
        run_fail(run, GC_ERR_INVALID, "%s changed while it was being read", set->name);
        return;
    }
    const size_t size = gc_dtype_size(set->layout->dtype);
    run_read(run, &bits, set->buffer,
             (row * set->rows.row_stride + column * set->rows.column_stride) * size, size);
    const long double value = gc_dtype_read(set->layout->dtype, &bits, 0);
    if (isfinite(value))
        run_fail(run, GC_ERR_INVALID,
                 "%s has %.0Lf at %s, column %" PRIu64 ", and float64 is exact only up to 2^53",
                 set->name, value, rows_place_text(set, set->first_row + row).text, column);
    else
        run_fail(run, GC_ERR_INVALID, "%s has %s at %s, column %" PRIu64, set->name,
                 isnan(value) ? "NaN" : "infinity", rows_place_text(set, set->first_row + row).text,
                 column);
}

static void inspect_without_float64(struct run *run, struct measure measure, struct row_set *set,
                                    uint64_t first)
{
    rows_inspect_from(run, (struct measure){GC_SQEUCLIDEAN, GC_FLOAT32, measure.finite_only}, set,
                      first);
    if (measure.metric != GC_COSINE)
        return;
    set->scales = run_scratch(run, set->rows.count * sizeof(double));
    const struct program program = rows_program(&source_primitives_scales, measure, set, set);
    FOR_STEPS (step, run, .total = set->rows.count - first, .granule = GROUP,
               .flops = 2.0 * SOFT_FLOAT64_COST * (double)set->columns)
        RUN_LAUNCH(run, &program, &kernel_find_scales, ceil_div(step.count, GROUP), GROUP,
                   .a = set->buffer, .rows = set->rows, .columns = set->columns,
                   .first = first + step.first, .end = first + step.first + step.count,
                   .scales = set->scales);
}

void rows_inspect_from(struct run *run, struct measure measure, struct row_set *set, uint64_t first)
{
    if (measure.real == GC_FLOAT64 && !run->device->has_fp64) {
        inspect_without_float64(run, measure, set, first);
        return;
    }
    const enum gc_dtype dtype = set->layout->dtype;
    const bool cosine = measure.metric == GC_COSINE;
    const bool may_refuse =
        gc_dtype_kind(dtype) == 'f' ? measure.finite_only : gc_dtype_size(dtype) == 8;
    if (!cosine && !may_refuse)
        return;
    if (cosine)
        set->scales = run_scratch(run, set->rows.count * gc_dtype_size(measure.real));
    const struct program program = prepare_program(run, measure, set);
    struct buffer *found = may_refuse ? run_scratch(run, sizeof(uint64_t)) : NULL;
    if (found)
        run_fill(run, found, 0, 0xff, sizeof(uint64_t));
    const uint64_t slices = ceil_div(set->columns, SLICE_COLUMNS), count = set->rows.count - first;
    struct buffer *lengths =
        cosine && slices > 1
            ? run_scratch(run, set->rows.count * slices * 2 * gc_dtype_size(measure.real))
            : NULL;
    const bool across =
        !run->device->is_gpu && slices == 1 && (set->layout->column_major || set->columns < 8);
    KERNEL_LIKE(kernel_inspect_rows)
    kernel = across ? &kernel_inspect_across : &kernel_inspect_rows;
    const uint64_t granule = across ? ROWS_ACROSS : GROUP, group_size = across ? 1 : GROUP;
    FOR_STEPS (step, run, .total = count * slices, .granule = granule,
               .bytes = 16.0 * (double)min_u64(set->columns, SLICE_COLUMNS)) {
        const uint64_t start = first * slices + step.first;
        RUN_LAUNCH(run, &program, kernel, ceil_div(step.count * inspectors(run, set), granule),
                   group_size, .a = set->buffer, .rows = set->rows, .columns = set->columns,
                   .first = start, .end = start + step.count, .scales = set->scales,
                   .lengths = lengths, .refused = found);
        uint32_t refused = UINT32_MAX;
        if (found)
            run_read(run, &refused, found, 0, sizeof refused);
        if (refused != UINT32_MAX)
            refuse_slice(run, &program, set, start + refused, found);
    }
    FOR_STEPS (step, run, .total = lengths ? count : 0, .granule = GROUP,
               .bytes = 64.0 * (double)slices)
        RUN_LAUNCH(run, &program, &kernel_join_lengths, ceil_div(step.count, GROUP), GROUP,
                   .lengths = lengths, .slices = slices, .first = first + step.first,
                   .end = first + step.first + step.count, .scales = set->scales);
}

struct buffer *rows_packed(struct run *run, struct measure measure, const struct row_set *set)
{
    if (set->layout->dtype == measure.real && measure.metric != GC_COSINE &&
        (!set->layout->column_major || set->rows.count == 1))
        return set->buffer;
    const uint64_t cells = set->rows.count * set->columns;
    const struct program program = prepare_program(run, measure, set);
    struct buffer *packed = run_scratch(run, cells * gc_dtype_size(measure.real));
    FOR_STEPS (step, run, .total = cells, .granule = GROUP, .bytes = 32)
        RUN_LAUNCH(run, &program, &kernel_convert_rows, ceil_div(step.count, GROUP), GROUP,
                   .a = set->buffer, .rows = set->rows, .columns = set->columns,
                   .scales = set->scales, STEP_ARGS(step), .packed = packed);
    return packed;
}
