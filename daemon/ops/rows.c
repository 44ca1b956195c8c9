#include "daemon/ops/rows.h"

#include "daemon/ops/addressing.h"
#include "kernels.h"

#include <inttypes.h>
#include <math.h>

#define GROUP 64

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

struct row_set row_set_of(const char *name, const struct gc_layout *layout, struct buffer *buffer)
{
    const uint64_t count = layout->shape[0], columns = layout->shape[1];
    return (struct row_set){
        .name = name,
        .layout = layout,
        .rows = layout->column_major ? (struct rows){count, 1, count}
                                     : (struct rows){count, columns, 1},
        .columns = columns,
        .buffer = buffer,
    };
}

struct feed_piece rows_in_pieces(const struct run *run, int input, const struct row_set *set,
                                 uint64_t granule)
{
    const uint64_t planes = set->layout->column_major ? set->columns : 1;
    return (struct feed_piece){input, set->rows.count,
                               set->columns / planes * gc_dtype_size(set->layout->dtype), planes,
                               granule ? granule : run->device->alignment_bytes / sizeof(float)};
}

struct row_set rows_of_piece(const struct row_set *set, const struct feed_piece *piece)
{
    struct row_set part = *set;
    part.rows.count = piece->count;
    part.rows.column_stride = set->layout->column_major ? piece->count : 1;
    part.first_row = piece->first;
    part.buffer = set->buffer ? set->buffer : piece->buffer;
    return part;
}

struct program rows_program(const struct kernel_source *source, struct measure measure,
                            const struct row_set *a, const struct row_set *b)
{
    struct program program = {.source = source};
    program_define(&program, "METRIC", measure.metric);
    define_dtype(&program, "COMPUTE", measure.real);
    define_dtype(&program, "A", a->layout->dtype);
    define_dtype(&program, "B", b->layout->dtype);
    return program;
}

void define_frame(struct program *program, const struct device *device, const struct row_set *set)
{
    program_define(program, "IN_FOURS",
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
    struct program program = rows_program(&kernel_distance_prepare, measure, set, set);
    program_define(&program, "TEAM", inspectors(run, set));
    program_define(&program, "FINITE_ONLY", measure.finite_only);
    return program;
}

static void refuse_row(struct run *run, const struct program *program, const struct row_set *set,
                       uint64_t row, struct buffer *found)
{
    uint64_t column, bits = 0;
    RUN_LAUNCH(run, program, "inspect_cells", 1, 1,
               {ARG_BUFFER(set->buffer), ARG_STRUCT(set->rows), ARG_U64(set->columns), ARG_U64(row),
                ARG_BUFFER(found)});
    run_read(run, &column, found, 0, sizeof column);
    if (column == set->columns) {
        run_fail(run, GC_ERR_INVALID, "%s row %" PRIu64 " is all zeros, so it has no cosine",
                 set->name, set->first_row + row);
        return;
    }
    const size_t size = gc_dtype_size(set->layout->dtype);
    run_read(run, &bits, set->buffer,
             (row * set->rows.row_stride + column * set->rows.column_stride) * size, size);
    const long double value = gc_dtype_read(set->layout->dtype, &bits, 0);
    if (isfinite(value))
        run_fail(run, GC_ERR_INVALID,
                 "%s has %.0Lf at row %" PRIu64 ", column %" PRIu64
                 ", and float64 is exact only up to 2^53",
                 set->name, value, set->first_row + row, column);
    else
        run_fail(run, GC_ERR_INVALID, "%s has %s at row %" PRIu64 ", column %" PRIu64, set->name,
                 isnan(value) ? "NaN" : "infinity", set->first_row + row, column);
}

void rows_inspect(struct run *run, struct measure measure, struct row_set *set)
{
    const enum gc_dtype dtype = set->layout->dtype;
    const bool cosine = measure.metric == GC_COSINE;
    if (!cosine && !(gc_dtype_kind(dtype) == 'f' ? measure.finite_only : gc_dtype_size(dtype) == 8))
        return;
    if (cosine)
        set->scales = run_scratch(run, set->rows.count * gc_dtype_size(measure.real));
    const struct program program = prepare_program(run, measure, set);
    struct buffer *found = run_scratch(run, sizeof(uint64_t));
    run_fill(run, found, 0, 0xff, sizeof(uint64_t));
    FOR_STEPS (step, run, .total = set->rows.count, .granule = GROUP,
               .bytes = 16.0 * (double)set->columns) {
        uint32_t refused;
        RUN_LAUNCH(run, &program, "inspect_rows",
                   ceil_div(step.count * inspectors(run, set), GROUP), GROUP,
                   {ARG_BUFFER(set->buffer), ARG_STRUCT(set->rows), ARG_U64(set->columns),
                    ARG_U64(step.first), ARG_U64(step.first + step.count), ARG_BUFFER(set->scales),
                    ARG_BUFFER(found)});
        run_read(run, &refused, found, 0, sizeof refused);
        if (refused != UINT32_MAX)
            refuse_row(run, &program, set, step.first + refused, found);
    }
}

struct buffer *rows_packed(struct run *run, struct measure measure, const struct row_set *set)
{
    if (set->layout->dtype == measure.real && measure.metric != GC_COSINE &&
        (!set->layout->column_major || set->rows.count == 1))
        return set->buffer;
    const uint64_t cells = set->rows.count * set->columns;
    const struct program program = prepare_program(run, measure, set);
    struct buffer *packed = run_scratch(run, cells * gc_dtype_size(measure.real));
    RUN_LAUNCH(run, &program, "pack_rows", ceil_div(cells, GROUP), GROUP,
               {ARG_BUFFER(set->buffer), ARG_STRUCT(set->rows), ARG_U64(set->columns),
                ARG_BUFFER(set->scales), ARG_BUFFER(packed)});
    return packed;
}
