/* Reductions and histograms. The op reduce does the work, on an array in memory. But a sum or an
 * extreme of a whole expression is begun by the pass that works out the cells, and reduce ends it.
 */
#include "daemon/ops/expression/operations.h"
#include "daemon/runtime/op.h"

#include <math.h>

#define MOST_BINS (1 << 24)
#define SHRINK 0x1p-64 /* after which no sum of float64 overflows */

struct gc_reduce_args reduction_args(const struct reduction *r, struct gc_layout operand)
{
    if (r->kept_axes) {
        for (int axis = (int)r->kept_axes + 1; axis < operand.ndim; axis++)
            operand.shape[r->kept_axes] *= operand.shape[axis];
        operand.ndim = (int)r->kept_axes + 1;
    }
    return (struct gc_reduce_args){.input = {{GC_INLINE}, operand},
                                   .ops = 1U << r->op,
                                   .axis = r->axis,
                                   .ddof = r->ddof,
                                   .skip_nan = r->skip_nan};
}

/* reduce says what comes of it, or why nothing can. */
static const struct node *add_reduction(struct graph *g, const struct node *x, struct reduction r)
{
    const union gc_args args = {.reduce = reduction_args(&r, node_layout(x))};
    struct plan plan = {&op_reduce, &args};
    if (g->err->code || op_reduce.check(&plan, g->err) < 0)
        return x;
    g->needs_fp64 |= plan.needs_fp64;
    const struct gc_layout *answer = &plan.outputs[r.op].layout;
    struct shape shape = {answer->ndim};
    memcpy(shape.sizes, answer->shape, sizeof shape.sizes);
    struct node node;
    node_begin(&node, NODE_REDUCTION, answer->dtype, &shape);
    node.operands[node.operand_count++] = x;
    node.reduction.op = r.op, node.reduction.axis = r.axis, node.reduction.ddof = r.ddof;
    node.reduction.kept_axes = r.kept_axes, node.reduction.skip_nan = r.skip_nan,
    node.reduction.is_fused = r.is_fused;
    return graph_add(g, &node);
}

static const struct node *fused(struct graph *g, enum gc_reduce_op op, const struct node *x)
{
    const enum gc_dtype real = op == GC_SUM || x->dtype == GC_FLOAT64 ? GC_FLOAT64 : GC_FLOAT32;
    return add_reduction(g, make_cast(g, x, is_float(x->dtype) ? real : GC_INT64),
                         (struct reduction){op, GC_UNSET, .is_fused = true});
}

static const struct node *fused_sum(struct graph *g, const struct node *x, double divisor)
{
    const struct node *sum = fused(g, GC_SUM, x);
    const struct node *answer =
        divisor == 1 ? sum : make_binary(g, CELL_DIVIDE, sum, graph_real(g, divisor));
    if (x->dtype != GC_FLOAT64)
        return answer;
    const struct node *shrunk =
        fused(g, GC_SUM, make_binary(g, CELL_MULTIPLY, x, graph_real(g, SHRINK)));
    return make_where(g, make_unary(g, CELL_ISFINITE, sum), answer,
                      make_binary(g, CELL_DIVIDE, shrunk, graph_real(g, divisor * SHRINK)));
}

/* NULL if reduce's promises need it all in memory. */
static const struct node *fused_whole(struct graph *g, const struct node *x, enum gc_reduce_op op)
{
    const double count = (double)shape_count(&x->shape);
    const bool is_narrow = gc_dtype_size(x->dtype) < 8, can_sum = is_narrow || is_float(x->dtype);
    if ((op == GC_MIN || op == GC_MAX) && x->dtype != GC_UINT64 && x->dtype != GC_BOOL)
        return fused(g, op, x);
    if (op == GC_MAXABS && is_float(x->dtype))
        return fused(g, GC_MAX, make_unary(g, CELL_ABS, x));
    if (op == GC_SUM && can_sum)
        return fused_sum(g, x, 1);
    if (op == GC_MEAN && can_sum)
        return make_cast(g, fused_sum(g, x, count), GC_FLOAT64);
    if (op != GC_RMS || !is_narrow)
        return NULL;
    x = make_cast(g, x, GC_FLOAT64);
    const struct node *squares = fused(g, GC_SUM, make_binary(g, CELL_MULTIPLY, x, x));
    return make_unary(g, CELL_SQRT, make_binary(g, CELL_DIVIDE, squares, graph_real(g, count)));
}

/* A copy in row-major order, with the axes that stay first. */
static const struct node *with_axes_last(struct graph *g, const struct node *x, unsigned axes)
{
    struct shape shape = {0};
    struct view_axis view[MAX_NODE_AXES];
    for (unsigned is_reduced = 0; is_reduced < 2; is_reduced++)
        for (int axis = 0; axis < x->shape.ndim; axis++)
            if ((axes >> axis & 1) == is_reduced) {
                view[axis] = (struct view_axis){shape.ndim, 0, 1};
                shape.sizes[shape.ndim++] = x->shape.sizes[axis];
            }
    /* One more axis at the end, so that it keeps no bricks; and is there, if none is reduced. */
    if (shape.ndim < MAX_NODE_AXES)
        shape.sizes[shape.ndim++] = 1;
    else if (x->bricks || !axes)
        return graph_fail(g, "a list of axes takes an array of up to %d", MAX_NODE_AXES - 1);
    return graph_stored(g, graph_view(g, x, &shape, view));
}

const struct node *make_reduction(struct graph *g, const struct node *x, struct reducing how)
{
    const int count = __builtin_popcount(how.axes), kept = x->shape.ndim - count;
    struct reduction r = {how.op, GC_UNSET, how.ddof, .skip_nan = how.skip_nan};
    if (how.has_axes && count != 1 && (how.op == GC_ARGMIN || how.op == GC_ARGMAX))
        return graph_fail(g, "argmin and argmax take one axis, or none");
    if (how.has_axes && kept > 0) {
        r.axis = count == 1 ? __builtin_ctz(how.axes) : (r.kept_axes = kept);
        return add_reduction(g, count == 1 ? graph_stored(g, x) : with_axes_last(g, x, how.axes),
                             r);
    }
    const struct node *answer = NULL;
    if (!node_is_in_memory(x) && !how.skip_nan && shape_count(&x->shape) > 0)
        answer = fused_whole(g, x, how.op);
    return make_weak(g, answer ? answer : add_reduction(g, graph_stored(g, x), r));
}

const struct node *make_histogram(struct graph *g, const struct node *x, int64_t bins,
                                  const struct node *low, const struct node *high)
{
    if (bins < 1 || bins > MOST_BINS)
        return graph_fail(g, "bins must be from 1 to %d", MOST_BINS);
    if (low->shape.ndim || high->shape.ndim)
        return graph_fail(g, "low and high must be numbers, but have the shapes %s and %s",
                          shape_text(&low->shape).text, shape_text(&high->shape).text);
    if (low->kind == NODE_NUMBER && high->kind == NODE_NUMBER &&
        !(node_value(low) <= node_value(high) && isfinite(node_value(high) - node_value(low))))
        return graph_fail(g, "low and high must be finite, and low no more than high");
    struct node node;
    node_begin(&node, NODE_HISTOGRAM, GC_INT64, &(struct shape){1, {bins}});
    node.operands[node.operand_count++] =
        make_cast(g, x, x->dtype == GC_FLOAT32 || x->dtype == GC_FLOAT16 ? x->dtype : GC_FLOAT64);
    node.operands[node.operand_count++] = make_cast(g, low, GC_FLOAT64);
    node.operands[node.operand_count++] = make_cast(g, high, GC_FLOAT64);
    return graph_add(g, &node);
}
