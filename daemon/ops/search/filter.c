#include "daemon/ops/search/filter.h"

#include "daemon/ops/primitives/addressing.h"
#include "daemon/ops/primitives/elementwise.h"

#include <inttypes.h>

/* A column will do too, as a text file gives. */
static bool is_list(const struct gc_layout *layout)
{
    return !layout->bricks && layout->ndim > 0 && gc_layout_count(layout) == layout->shape[0];
}

int filter_check(const struct gc_knn_args *args, struct gc_error *err)
{
    const struct gc_layout *mask = &args->mask.layout, *exclude = &args->exclude.layout;
    const uint64_t q = args->queries.layout.shape[0], n = args->points.layout.shape[0];
    if (args->mask.place.form && (!is_list(mask) || mask->shape[0] != n))
        return gc_fail(err, GC_ERR_INVALID,
                       "mask must be [%" PRIu64 "], one for each point, but its shape is %s", n,
                       gc_shape_text(mask).text);
    if (args->exclude.place.form && exclude->dtype == GC_BOOL)
        return gc_fail(err, GC_ERR_INVALID,
                       "exclude lists row numbers; give an array of bool as mask");
    if (args->exclude.place.form &&
        (exclude->bricks || exclude->ndim > 2 ||
         (exclude->ndim == 2 && exclude->shape[0] > 1 && exclude->shape[1] > 1)))
        return gc_fail(
            err, GC_ERR_INVALID,
            "exclude must be one list of row numbers, for all the queries, but its shape is %s",
            gc_shape_text(exclude).text);
    if (args->self_offset && !args->exclude_self)
        return gc_fail(err, GC_ERR_INVALID, "self_offset means nothing without exclude_self");
    if (args->self_offset && (uint64_t)args->self_offset + q > n)
        return gc_fail(err, GC_ERR_INVALID,
                       "self_offset is %" PRId64 " and there are %" PRIu64
                       " queries, but points has n = %" PRIu64 " rows",
                       args->self_offset, q, n);
    return 0;
}

static struct elementwise filter_program(const struct run *run, enum gc_dtype dtype)
{
    const struct row_set none = {.layout = &(const struct gc_layout){.dtype = GC_FLOAT32}};
    struct program program =
        rows_program(&source_search_filter, (struct measure){0, GC_FLOAT32}, &none, &none);
    define_dtype(&program, OPTION_IN, dtype);
    return elementwise_of(run->device, program, 1, 4096);
}

/* Returns the place of the first value that is refused, and sets *value; or UINT64_MAX. */
static uint64_t apply(struct run *run, KERNEL_LIKE(kernel_read_mask) kernel, struct view given,
                      uint64_t rows, struct buffer *visible, long double *value)
{
    const enum gc_dtype dtype = given.layout->dtype;
    const struct elementwise items = filter_program(run, dtype);
    uint32_t place = UINT32_MAX;
    struct buffer *refused = dtype == GC_BOOL ? NULL : run_scratch(run, sizeof place);
    if (refused)
        run_fill(run, refused, 0, 0xff, sizeof place);
    FOR_STEPS (step, run, .total = gc_layout_count(given.layout), .granule = items.in_group,
               .bytes = kernel == &kernel_read_mask ? 8 : 64) {
        RUN_ELEMENTWISE(run, &items, kernel, step, .values = given.buffer, .rows = rows,
                        STEP_ARGS(step), .visible = visible, .refused = refused);
        if (refused)
            run_read(run, &place, refused, 0, sizeof place);
        if (place != UINT32_MAX && run_ok(run)) {
            uint64_t bits;
            run_read(run, &bits, given.buffer, (step.first + place) * gc_dtype_size(dtype),
                     gc_dtype_size(dtype));
            *value = gc_dtype_read(dtype, &bits, 0);
            return step.first + place;
        }
    }
    return UINT64_MAX;
}

struct buffer *filter_visible(struct run *run, struct view mask, struct view exclude, uint64_t rows)
{
    if (!mask.layout && !(exclude.layout && gc_layout_count(exclude.layout) > 0))
        return NULL;
    struct buffer *visible = run_scratch(run, rows);
    long double value = 0;
    uint64_t place;
    if (!mask.layout)
        run_fill(run, visible, 0, 1, rows);
    else if ((place = apply(run, &kernel_read_mask, mask, rows, visible, &value)) != UINT64_MAX)
        run_fail(run, GC_ERR_INVALID,
                 "mask has %.19Lg at row %" PRIu64 "; each must be true or false, or 1 or 0", value,
                 place);
    if (exclude.layout &&
        (place = apply(run, &kernel_exclude_rows, exclude, rows, visible, &value)) != UINT64_MAX)
        run_fail(run, GC_ERR_INVALID,
                 "exclude has %.20Lg at place %" PRIu64
                 ", which is not a row of points, with n = %" PRIu64,
                 value, place, rows);
    return visible;
}

void filter_hide(struct run *run, const struct search *search, const struct buffer *biases,
                 uint64_t first, uint64_t count, struct buffer *shown)
{
    const struct elementwise items = filter_program(run, GC_BOOL);
    FOR_STEPS (step, run, .total = count, .granule = items.in_group, .bytes = 16)
        RUN_ELEMENTWISE(run, &items, &kernel_hide_rows, step, .biases = biases,
                        .rows = search->base.rows.count - first, .visible = search->visible,
                        .first_visible = search->base.first_row + first, STEP_ARGS(step),
                        .shown = shown);
}
