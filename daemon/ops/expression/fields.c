/* Vectors and derivatives, in terms of views, stacks and single derivatives. */
#include "daemon/ops/expression/operations.h"
#include "daemon/ops/stencil/stencil.h"

static struct shape without_first_axis(const struct shape *shape)
{
    struct shape rest = {shape->ndim - 1};
    memcpy(rest.sizes, shape->sizes + 1, rest.ndim * sizeof *rest.sizes);
    return rest;
}

static const struct node *component(struct graph *g, const struct node *x, int index)
{
    if (g->err->code)
        return x;
    const struct shape shape = without_first_axis(&x->shape);
    struct view_axis axes[MAX_NODE_AXES] = {{-1, index}};
    for (int axis = 1; axis < x->shape.ndim; axis++)
        axes[axis] = (struct view_axis){axis - 1, 0, 1};
    return graph_view(g, x, &shape, axes);
}

const struct node *make_stack(struct graph *g, const struct node *const *parts, int count)
{
    const struct shape each = graph_broadcast(g, parts, count);
    if (each.ndim == MAX_NODE_AXES)
        return graph_fail(g, "an array has at most %d axes", MAX_NODE_AXES);
    struct shape shape = {each.ndim + 1, {count}};
    memcpy(shape.sizes + 1, each.sizes, each.ndim * sizeof *each.sizes);
    struct node node;
    node_begin(&node, NODE_STACK, common_type(parts, count), &shape);
    for (; node.operand_count < count; node.operand_count++)
        node.operands[node.operand_count] = make_cast(g, parts[node.operand_count], node.dtype);
    return graph_add(g, &node);
}

static bool are_vectors(struct graph *g, const struct node *a, const struct node *b,
                        uint64_t length)
{
    if (!a->shape.ndim || !b->shape.ndim || a->shape.sizes[0] != b->shape.sizes[0] ||
        (length && a->shape.sizes[0] != length))
        graph_fail(g, "it takes vectors of %s along the first axis, but has %s%s%s",
                   length ? "3" : "one length", shape_text(&a->shape).text, a == b ? "" : " and ",
                   a == b ? "" : shape_text(&b->shape).text);
    return !g->err->code;
}

const struct node *make_dot(struct graph *g, const struct node *a, const struct node *b)
{
    if (!are_vectors(g, a, b, 0))
        return a;
    const uint64_t length = a->shape.sizes[0];
    if (length == 0 || length > MAX_OPERANDS) {
        if (a->shape.ndim != b->shape.ndim)
            return graph_fail(g, "long vectors need as many axes as each other, but have %s and %s",
                              shape_text(&a->shape).text, shape_text(&b->shape).text);
        const struct node *products = make_binary(g, CELL_MULTIPLY, a, b);
        return make_cast(g, make_reduction(g, products, (struct reducing){GC_SUM, true, 1}),
                         products->dtype);
    }
    const struct node *total = NULL;
    for (int i = 0; i < (int)length; i++) {
        const struct node *term =
            make_binary(g, CELL_MULTIPLY, component(g, a, i), component(g, b, i));
        total = total ? make_binary(g, CELL_ADD, total, term) : term;
    }
    return total;
}

const struct node *make_mag(struct graph *g, const struct node *x)
{
    x = make_cast(g, x, real_type_for(x->dtype));
    return make_unary(g, CELL_SQRT, make_dot(g, x, x));
}

const struct node *make_cross(struct graph *g, const struct node *a, const struct node *b)
{
    const struct node *parts[3];
    if (!are_vectors(g, a, b, 3))
        return a;
    for (int i = 0; i < 3; i++) {
        const int j = (i + 1) % 3, k = (i + 2) % 3;
        const struct node *plus =
            make_binary(g, CELL_MULTIPLY, component(g, a, j), component(g, b, k));
        parts[i] =
            make_binary(g, CELL_SUBTRACT, plus,
                        make_binary(g, CELL_MULTIPLY, component(g, a, k), component(g, b, j)));
    }
    return make_stack(g, parts, 3);
}

/* An operand is worked out anew at each cell that a derivative reads, unless it has one itself. */
static const struct node *ready(struct graph *g, const struct node *x)
{
    return x->has_derivative ? graph_stored(g, x) : x;
}

const struct node *make_derivative(struct graph *g, const struct node *x, int axis, int degree)
{
    const struct gc_eval_args *args = g->args;
    if (x->shape.ndim < 3)
        return graph_fail(g, "a derivative takes a field, [..., nx, ny, nz], but has %s%s",
                          shape_text(&x->shape).text,
                          x->shape.ndim == 2 ? "; give a 2D grid a third axis with [..., None]"
                                             : "");
    struct node node;
    node_begin(&node, NODE_DERIVATIVE, real_type_for(x->dtype), &x->shape);
    const struct derivative d = {axis, degree, args->order, args->spacing[axis],
                                 args->boundary[axis]};
    if (!g->err->code)
        derivative_check(&d, x->shape.sizes[x->shape.ndim - 3 + axis], node.dtype, "derivative",
                         g->err);
    node.operands[node.operand_count++] = make_cast(g, ready(g, x), node.dtype);
    node.derivative.axis = axis;
    node.derivative.degree = degree;
    return graph_add(g, &node);
}

static const struct node *make_gradient(struct graph *g, const struct node *x)
{
    const struct node *parts[3];
    for (int i = 0; i < 3; i++)
        parts[i] =
            x->shape.ndim == 4 ? make_gradient(g, component(g, x, i)) : make_derivative(g, x, i, 1);
    return make_stack(g, parts, 3);
}

const struct node *make_operator(struct graph *g, enum gc_operator op, const struct node *x)
{
    const bool is_vector = x->shape.ndim == 4 && x->shape.sizes[0] == 3;
    if (op != GC_LAPLACIAN && !is_vector && (op != GC_GRADIENT || x->shape.ndim > 3))
        return graph_fail(g, "%s takes %s[3, nx, ny, nz], but has %s", gc_operator_names[op],
                          op == GC_GRADIENT ? "[nx, ny, nz] or " : "", shape_text(&x->shape).text);
    x = ready(g, x);
    if (op == GC_GRADIENT)
        return make_gradient(g, x);
    const struct node *parts[3];
    for (int i = 0; i < 3; i++) {
        const int j = (i + 1) % 3, k = (i + 2) % 3;
        parts[i] = op == GC_LAPLACIAN    ? make_derivative(g, x, i, 2)
                   : op == GC_DIVERGENCE ? make_derivative(g, component(g, x, i), i, 1)
                                         : make_derivative(g, component(g, x, k), j, 1);
        if (op == GC_CURL)
            parts[i] = make_binary(g, CELL_SUBTRACT, parts[i],
                                   make_derivative(g, component(g, x, j), k, 1));
    }
    return op == GC_CURL
               ? make_stack(g, parts, 3)
               : make_binary(g, CELL_ADD, make_binary(g, CELL_ADD, parts[0], parts[1]), parts[2]);
}
