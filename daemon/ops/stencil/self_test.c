/* The self-test of stencil. */
#include "daemon/ops/stencil/stencil.h"
#include "daemon/tuning/test_case.h"

#include <float.h>
#include <math.h>

/* The cases are row-major, bricks and F order. */
static bool stencil_example(int index, union gc_args *args)
{
    args->stencil = (struct gc_stencil_args){TEST_ARRAY(3, {6, 10, 20}, .column_major = index == 2),
                                             GC_GRADIENT, 2};
    struct gc_layout *input = &args->stencil.input.layout;
    if (index == 1)
        *input = gc_layout_bricked(input, (uint64_t[]){6, 10, 4});
    return index < 3;
}

/* Tiles are shaped to the axes that memory runs along, so those stay long. */
static void stencil_shrink(struct test_case *test)
{
    struct gc_stencil_args *args = &test->args.stencil;
    struct gc_layout *input = &args->input.layout;
    const bool is_vector = gc_layout_logical(input).ndim == 4;
    struct gc_layout grid = *input;
    grid.ndim -= is_vector;
    memcpy(grid.shape, input->shape + is_vector, (size_t)grid.ndim * sizeof *grid.shape);
    test_shrink_layout(&grid, NULL,
                       input->column_major ? (uint64_t[]){16, 2} : (uint64_t[]){1, 32});
    memcpy(input->shape + is_vector, grid.shape, (size_t)grid.ndim * sizeof *grid.shape);
    memcpy(input->grid, grid.grid, sizeof grid.grid);
    memcpy(args->spacing, (double[]){0.5, 1, 2}, sizeof args->spacing);
}

struct field {
    const struct test_input *input;
    const struct gc_stencil_args *args;
    uint64_t size[3], cells;
    uint64_t degree, radius;
    /* For a cell that is `radius` or more from an edge, then for each of the others in turn. */
    double weights[1 + 2 * MAX_RADIUS][MAX_WINDOW];
    double scale; /* what the rounding errors of the last cell are relative to */
};

static double derivative(struct field *f, uint64_t component, uint64_t cell, int axis)
{
    const uint64_t size = f->size[axis], r = f->radius, window = 2 * r + f->degree;
    const uint64_t stride = axis == 2 ? 1 : axis == 1 ? f->size[2] : f->size[1] * f->size[2];
    const uint64_t at = cell / stride % size;
    const enum gc_boundary boundary = f->args->boundary[axis];
    const bool at_start = boundary == GC_ONE_SIDED && at < r,
               at_end = boundary == GC_ONE_SIDED && at + r >= size;
    const double *weights = f->weights[at_start ? 1 + at : at_end ? 1 + at + 2 * r - size : 0];
    const int64_t first = at_start ? 0 : at_end ? (int64_t)(size - window) : (int64_t)(at - r);
    const double scale = pow(f->args->spacing[axis], -(double)f->degree);
    double total = 0;
    for (uint64_t j = 0; size > 1 && j < (at_start || at_end ? window : 2 * r + 1); j++) {
        const uint64_t other =
            (uint64_t)derivative_place(boundary, first + (int64_t)j, (int64_t)size);
        if (other >= size)
            continue;
        const uint64_t index = component * f->cells + cell + (other - at) * stride;
        total += weights[j] * test_value(f->input, test_stored_index(&f->input->layout, index));
        f->scale += fabs(weights[j]) * scale;
    }
    return total * scale;
}

static double answer(struct field *f, uint64_t component, uint64_t cell)
{
    const int axis = (int)component, next = (axis + 1) % 3, last = (axis + 2) % 3;
    double total = 0;
    switch (f->args->op) {
    case GC_GRADIENT:
        return derivative(f, component / 3, cell, axis % 3);
    case GC_PARTIALS:
        return derivative(f, component, cell, axis);
    case GC_CURL:
        return derivative(f, last, cell, next) - derivative(f, next, cell, last);
    default:
        for (int along = 0; along < 3; along++)
            total += derivative(f, f->args->op == GC_DIVERGENCE ? (uint64_t)along : component, cell,
                                along);
        return total;
    }
}

static int stencil_verify(const struct test_case *test, struct gc_error *err)
{
    const struct gc_stencil_args *args = &test->args.stencil;
    const struct gc_layout output = gc_layout_logical(&test->out[0].layout);
    const uint64_t *size = output.shape + output.ndim - 3, r = (uint64_t)args->order / 2;
    struct field f = {&test->in[0],
                      args,
                      {size[0], size[1], size[2]},
                      size[0] * size[1] * size[2],
                      args->op == GC_LAPLACIAN ? 2 : 1,
                      r};
    const uint64_t window = 2 * r + f.degree;
    for (uint64_t j = 0; j < window; j++) {
        f.weights[0][j] = j <= 2 * r ? stencil_weight(f.degree, 2 * r + 1, r, j) : 0;
        for (uint64_t edge = 0; edge < 2 * r; edge++)
            f.weights[1 + edge][j] =
                stencil_weight(f.degree, window, edge < r ? edge : edge + f.degree, j);
    }
    const double largest_value = gc_dtype_kind(args->input.layout.dtype) == 'f' ? 3 : 120;
    const double rounding =
        32 * largest_value * (output.dtype == GC_FLOAT32 ? FLT_EPSILON : DBL_EPSILON);
    FOR_SAMPLE (cell, gc_layout_count(&output), 8192) {
        f.scale = 0;
        const double want = answer(&f, cell / f.cells, cell % f.cells);
        if (test_expect(&test->out[0], cell, want, rounding * f.scale, err) < 0)
            return err->code;
    }
    return 0;
}

const struct op_test stencil_test = {stencil_example, stencil_shrink, stencil_verify};
