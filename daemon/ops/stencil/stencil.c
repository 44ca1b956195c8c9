/* What each operator, order and boundary means. */
#include "daemon/ops/stencil/stencil.h"

#include "daemon/ops/primitives/transpose.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

/* No weight is under its reciprocal, and no sum of weighted differences grows by more. */
#define WEIGHT_SPREAD 8192

_Static_assert(GC_ONE_SIDED == ONE_SIDED && GC_PERIODIC == PERIODIC && GC_ZERO == ZERO &&
                   GC_MIRROR == MIRROR,
               "kernels number the boundaries as the protocol does");

/* Output component o gets the derivative of input component c along axis a. */
#define TERM(o, c, a) (1U << (9 * (o) + 3 * (c) + (a)))

static const struct operator_terms {
    uint64_t inputs, outputs, degree;
    unsigned plus, minus;
} operators[] = {
    [GC_GRADIENT] = {1, 3, 1, TERM(0, 0, 0) | TERM(1, 0, 1) | TERM(2, 0, 2)},
    [GC_DIVERGENCE] = {3, 1, 1, TERM(0, 0, 0) | TERM(0, 1, 1) | TERM(0, 2, 2)},
    [GC_CURL] = {3, 3, 1, TERM(0, 2, 1) | TERM(1, 0, 2) | TERM(2, 1, 0),
                 TERM(0, 1, 2) | TERM(1, 2, 0) | TERM(2, 0, 1)},
    [GC_LAPLACIAN] = {1, 1, 2, TERM(0, 0, 0) | TERM(0, 0, 1) | TERM(0, 0, 2)},
    [GC_PARTIALS] = {3, 3, 1, TERM(0, 0, 0) | TERM(1, 1, 1) | TERM(2, 2, 2)},
};

static double scale_of(const struct gc_stencil_args *args, int axis)
{
    return pow(args->spacing[axis], -(double)operators[args->op].degree);
}

static int check_shape(const struct gc_stencil_args *args, const struct gc_layout *logical,
                       struct gc_error *err)
{
    const bool takes_scalar = operators[args->op].inputs == 1;
    if ((takes_scalar && logical->ndim == 3) || (logical->ndim == 4 && logical->shape[0] == 3))
        return 0;
    const char *hint = logical->ndim == 2 ? "; give a 2D grid a third axis of length 1"
                       : logical->ndim == 4 && logical->shape[3] == 3
                           ? "; move the components first, as gcctl's --components-last does"
                           : "";
    return gc_fail(err, GC_ERR_INVALID,
                   "%s takes %sa vector field, [3, nx, ny, nz], but input's shape is %s%s",
                   gc_operator_names[args->op],
                   takes_scalar ? "a scalar field, [nx, ny, nz], or " : "",
                   gc_shape_text(logical).text, hint);
}

int derivative_check(const struct derivative *d, uint64_t size, enum gc_dtype real,
                     const char *name, struct gc_error *err)
{
    const int axis = d->axis;
    const uint64_t window = (uint64_t)d->order + d->degree;
    const bool single = real == GC_FLOAT32;
    const double scale = fabs(pow(d->spacing, -d->degree));
    if (d->order % 2 || d->order < 2 || d->order / 2 > MAX_RADIUS)
        return gc_fail(err, GC_ERR_INVALID, "order must be 2, 4, 6 or 8, not %" PRId64, d->order);
    if (d->spacing == 0)
        return gc_fail(err, GC_ERR_INVALID, "spacing must not be 0, but it is on axis %d", axis);
    if (scale > (single ? FLT_MAX : DBL_MAX) || scale < (single ? FLT_MIN : DBL_MIN))
        return gc_fail(
            err, GC_ERR_INVALID,
            "spacing %g on axis %d scales the derivative by %g, which is out of range for float%d",
            d->spacing, axis, scale, single ? 32 : 64);
    if (d->boundary == GC_ONE_SIDED && size > 1 && size < window)
        return gc_fail(err, GC_ERR_INVALID,
                       "axis %d has %" PRIu64 " points, but a one_sided %s of order %" PRId64
                       " needs %" PRIu64,
                       axis, size, name, d->order, window);
    return 0;
}

static int stencil_check(struct plan *plan, struct gc_error *err)
{
    const struct gc_stencil_args *args = &plan->args->stencil;
    const struct gc_layout *input = &args->input.layout, logical = gc_layout_logical(input);
    const struct operator_terms *op = &operators[args->op];
    if (check_shape(args, &logical, err) < 0)
        return err->code;
    const uint64_t *grid = logical.shape + logical.ndim - 3;
    double live_axes = 0;
    for (int axis = 0; axis < 3; axis++) {
        const struct derivative d = {axis, (int)op->degree, args->order, args->spacing[axis],
                                     args->boundary[axis]};
        if (derivative_check(&d, grid[axis], real_type_for(input->dtype),
                             gc_operator_names[args->op], err) < 0)
            return err->code;
        live_axes += grid[axis] > 1;
    }

    const int vector_axes = (op->outputs == 3) + (op->inputs == 1 && logical.ndim == 4);
    const uint64_t shape[] = {3, 3, grid[0], grid[1], grid[2]};
    plan_output(plan, 0, real_type_for(input->dtype), 3 + vector_axes, shape + 2 - vector_axes);
    struct gc_layout *output = &plan->outputs[0].layout;
    if (input->bricks)
        *output = gc_layout_bricked(output, input->shape + input->ndim - 3);
    snprintf(plan->flavour, sizeof plan->flavour, "order%d %s", (int)args->order,
             gc_operator_names[args->op]);
    plan->needs_fp64 = output->dtype == GC_FLOAT64;
    plan->bytes = (double)gc_layout_bytes(&logical) + (double)gc_layout_bytes(output);
    /* Every operator has as many terms along one axis as along another. */
    const double terms = __builtin_popcount(op->plus | op->minus) * live_axes / 3;
    const double term_flops = (double)((2 * op->degree + 1) * (uint64_t)args->order) / 2 + 2;
    plan->flops = terms * term_flops * (double)gc_layout_count(&logical) / (double)op->inputs;
    return 0;
}

int64_t derivative_place(enum gc_boundary boundary, int64_t place, int64_t size)
{
    if (boundary != GC_PERIODIC && boundary != GC_MIRROR)
        return place >= 0 && place < size ? place : -1;
    const int64_t period = boundary == GC_MIRROR ? 2 * size - 2 : size;
    const int64_t folded = (place % period + period) % period;
    return folded < size ? folded : period - folded;
}

double stencil_weight(uint64_t degree, uint64_t count, uint64_t at, uint64_t j)
{
    double terms[3] = {1}, divisor = 1; /* its first coefficients about `at`, all whole numbers */
    for (uint64_t other = 0; other < count; other++) {
        if (other == j)
            continue;
        for (int power = 2; power >= 0; power--)
            terms[power] =
                terms[power] * ((double)at - (double)other) + (power ? terms[power - 1] : 0);
        divisor *= (double)j - (double)other;
    }
    return (double)degree * terms[degree] / divisor;
}

/* The least and the largest scale, with 1 counted among them. */
static struct range scales_of(const struct gc_stencil_args *args)
{
    struct range scales = {1, 1};
    for (int axis = 0; axis < 3; axis++) {
        scales.low = fmin(scales.low, fabs(scale_of(args, axis)));
        scales.high = fmax(scales.high, fabs(scale_of(args, axis)));
    }
    return scales;
}

static void set_weights(struct stencil_work *s, const struct gc_stencil_args *args,
                        enum gc_dtype real, const int order[3])
{
    const uint64_t degree = operators[args->op].degree;
    const bool single = real == GC_FLOAT32;
    const double least = single ? FLT_MIN : DBL_MIN, epsilon = single ? FLT_EPSILON : DBL_EPSILON;
    const struct range scales = scales_of(args);
    /* A large scale would magnify what a weighted difference loses when it underflows. So a power
     * of two goes from the scales to the weights, which changes no other answer. */
    const double factor = ldexp(1, ilogb(fmin(fmin(scales.high, 2 / epsilon), scales.low / least)));
    s->safe = (struct range){least / epsilon * WEIGHT_SPREAD / scales.low,
                             (single ? FLT_MAX : DBL_MAX) / WEIGHT_SPREAD / scales.high};
#define SET(weight, value)                                                                         \
    (single ? (double)(s->arg.f32.weight = (float)(value)) : (s->arg.f64.weight = (value)))
    for (int a = 0; a < 3; a++)
        SET(scale[a], scale_of(args, order[a]) / factor);
    double further = 0; /* a step counts in every cell beyond it */
    for (uint64_t k = s->radius; k-- > 0;) {
        const double own = stencil_weight(degree, 2 * s->radius + 1, s->radius, s->radius + 1 + k);
        further += own;
        SET(central[k], factor * (degree == 2 ? further : own));
        for (uint64_t j = 0; j < 2 * s->radius + degree; j++)
            SET(edge[k][j], factor * stencil_weight(degree, 2 * s->radius + degree, k, j));
    }
}

struct grid_axis {
    uint64_t size, block, stride, block_stride;
};

/* Returns the step from one component to the next. */
static uint64_t find_axes(const struct gc_layout *layout, struct grid_axis axes[3])
{
    uint64_t strides[GC_MAX_DIMS] = {0}, stride = 1;
    for (int i = 0; i < layout->ndim; i++) {
        const int axis = layout->column_major ? i : layout->ndim - 1 - i;
        strides[axis] = stride;
        stride *= layout->shape[axis];
    }
    const struct gc_layout logical = gc_layout_logical(layout);
    for (int a = 0; a < 3; a++) {
        const int axis = logical.ndim - 3 + a, within = layout->bricks ? axis + 3 : axis;
        axes[a] =
            (struct grid_axis){logical.shape[axis], layout->bricks ? layout->shape[within] : 1,
                               strides[within], strides[axis]};
    }
    return strides[0];
}

/* order[a] = the grid's axis that is the kernels' axis a. The input runs along the last of those.
 * In F order the output runs along the first, and otherwise axes of length 1 come first. */
static void order_axes(const struct grid_axis axes[3], bool column_major, int order[3])
{
    int placed = 0;
    for (int pass = 0; pass < 2; pass++)
        for (int i = 0; i < 3; i++) {
            const int axis = column_major ? 2 - i : i;
            if ((axes[axis].size * axes[axis].block > 1) == pass)
                order[placed++] = axis;
        }
    if (column_major && axes[order[0]].size == 1) {
        const int flat = order[0];
        order[0] = order[1];
        order[1] = flat;
    }
}

struct stencil_work stencil_describe(struct run *run, const struct call *call,
                                     const struct kernel_source *source, bool as_it_lies)
{
    const struct gc_stencil_args *args = &call->plan->args->stencil;
    struct gc_layout layout;
    const struct view in = as_it_lies ? call->in[0] : transpose_to_rows(run, call->in[0], &layout);
    const struct gc_layout *input = in.layout, *output = call->out[0].layout;
    const struct operator_terms *op = &operators[args->op];
    const uint64_t components = gc_layout_logical(input).ndim == 4 ? 3 : 1;
    struct stencil_work s = {call,
                             {source},
                             .fields = components / op->inputs,
                             .in = in.buffer,
                             .inputs = op->inputs,
                             .outputs = op->outputs,
                             .radius = (uint64_t)args->order / 2,
                             .real_bytes = gc_dtype_size(output->dtype),
                             .in_bricks = input->bricks};

    struct grid_axis axes[3], out_axes[3];
    int order[3];
    s.arg.in_step = find_axes(input, axes);
    find_axes(output, out_axes);
    order_axes(axes, input->column_major, order);

    unsigned plus = 0, minus = 0;
    s.arg.out_step = 1;
    for (int a = 2; a >= 0; a--) {
        const struct grid_axis *axis = &axes[order[a]];
        const uint64_t size = axis->size, padded = round_up(size, axis->block);
        s.arg.axes[a] = (struct stencil_axis){size, padded, axis->stride, axis->block_stride,
                                              out_axes[order[a]].stride};
        s.arg.out_step *= padded;
        s.block[a] = axis->block;
        s.boundary[a] = args->boundary[order[a]];
        program_define(&s.program, AXIS_OPTION(BOUNDARY, a), s.boundary[a]);
        program_define(&s.program, AXIS_OPTION(BLOCK, a), s.block[a]);
        for (int pair = 0; pair < 9 && size > 1; pair++) {
            const unsigned term = TERM(pair / 3, pair % 3, order[a]),
                           moved = TERM(pair / 3, pair % 3, a);
            plus |= op->plus & term ? moved : 0;
            minus |= op->minus & term ? moved : 0;
            s.uses[pair % 3][a] |= (op->plus | op->minus) & term;
        }
    }
    set_weights(&s, args, output->dtype, order);

    define_dtype(&s.program, OPTION_IN, input->dtype);
    program_define_text(&s.program, OPTION_REAL, s.real_bytes == 4 ? "float" : "double");
    program_define(&s.program, OPTION_PLUS, plus);
    program_define(&s.program, OPTION_MINUS, minus);
    program_define(&s.program, OPTION_INPUTS, op->inputs);
    program_define(&s.program, OPTION_OUTPUTS, op->outputs);
    program_define(&s.program, OPTION_DEGREE, op->degree);
    program_define(&s.program, OPTION_RADIUS, s.radius);
    program_define(&s.program, OPTION_BRICKS, input->bricks);
    program_define(&s.program, OPTION_APART, input->column_major ? components : 1);
    program_define(&s.program, OPTION_NARROW,
                   view_full_size(in, max_u64(3, s.fields * s.outputs) * s.arg.out_step) <=
                       INT32_MAX);
    return s;
}

static void stencil_run(struct run *run, const struct call *call)
{
    ((const struct stencil_variant *)call->variant)->run(run, call);
}

static struct features stencil_features(const struct plan *plan)
{
    const struct gc_stencil_args *args = &plan->args->stencil;
    const struct gc_layout *input = &args->input.layout;
    return (struct features){{{"order", (double)args->order},
                              {"components", gc_layout_logical(input).ndim == 4 ? 3 : 1},
                              {"inputs", (double)operators[args->op].inputs},
                              {"bytes", (double)gc_layout_bytes(input)},
                              {"in_fours", input->bricks && input->grid[2] % 4 == 0 &&
                                               input->shape[input->ndim - 1] % 4 == 0}}};
}

static const struct variant *const variants[] = {&stencil_turned.variant, &stencil_pencil.variant,
                                                 &stencil_brick.variant,  &stencil_rows.variant,
                                                 &stencil_plain.variant,  NULL};
static const struct family stencil_family = {"stencil", variants, stencil_features};

const struct op op_stencil = {&gc_method_stencil, &stencil_family, stencil_check, stencil_run,
                              &stencil_test};
