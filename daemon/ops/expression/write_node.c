/* The code for one cell of each kind of node. */
#include "daemon/ops/expression/writer.h"

static int write_number(struct writer *w, const struct node *node)
{
    const int number = add_number(w, node->number.bits);
    write_line(w, BEGIN, "const %s n%d = %s(numbers[%d]);", type_name(node->dtype), number,
               is_float(node->dtype) ? "f64_of_bits" : "", number);
    return write_value(w, node->dtype, "n%d", number);
}

static int write_load(struct writer *w, const struct node *node, const struct cell *cell)
{
    struct generated *out = w->out;
    const int near = write_near(w, node, cell);
    if (near >= 0)
        return near;
    const struct gc_layout layout = source_layout(node, w->inputs);
    int source = 0;
    while (source < out->source_count && out->sources[source] != node)
        source++;
    if (source == PASS_SOURCES) {
        gc_error_set(w->err, GC_ERR_TOO_LARGE,
                     "one pass would read over %d arrays and reductions; split the expression",
                     PASS_SOURCES);
        return 0;
    }
    if (source == out->source_count) {
        out->sources[out->source_count++] = node;
        out->bytes +=
            (double)min_u64(gc_layout_bytes(&layout), MAX_OPERANDS * shape_count(&w->pass->domain) *
                                                          gc_dtype_size(layout.dtype));
    }
    return write_value(
        w, node->dtype, "%s",
        element_code(w, node, &layout, code_of("source%d", source).text, cell, -1).text);
}

/* An operand that broadcasts against the axes before `end`. */
static int write_operand(struct writer *w, const struct node *operand, const struct place *end)
{
    struct cell own = {0};
    for (int axis = 0; axis < operand->shape.ndim; axis++)
        own.at[axis] = end[axis - operand->shape.ndim];
    return write_node(w, operand, &own);
}

static struct code cast_code(enum gc_dtype from, enum gc_dtype to, int x)
{
    const char *real = from == GC_FLOAT64 ? "float64" : "float";
    if (to == GC_BOOL)
        return code_of(from == GC_FLOAT64 ? "!f64_equal(v%d, F64(0))" : "v%d != 0", x);
    if (to == GC_FLOAT16)
        return code_of("half_from_%s(v%d)", real, x);
    if (is_float(from) && !is_float(to))
        return code_of("whole_from_%s(v%d)", real, x);
    return code_of("%s(v%d)",
                   to == GC_FLOAT64     ? "F64"
                   : from == GC_FLOAT64 ? "f64_to_float"
                                        : "",
                   x);
}

/* What kernels/primitives/float64.h can do on any device. */
static const char *const float64_functions[CELL_OP_COUNT] = {[CELL_NEGATE] = "f64_neg",
                                                             [CELL_ABS] = "f64_abs",
                                                             [CELL_FLOOR] = "f64_floor",
                                                             [CELL_ISNAN] = "f64_is_nan",
                                                             [CELL_ISFINITE] = "f64_is_finite",
                                                             [CELL_SQRT] = "f64_sqrt",
                                                             [CELL_ADD] = "f64_add",
                                                             [CELL_SUBTRACT] = "f64_sub",
                                                             [CELL_MULTIPLY] = "f64_mul",
                                                             [CELL_DIVIDE] = "f64_div",
                                                             [CELL_MINIMUM] = "minimum_float64",
                                                             [CELL_MAXIMUM] = "maximum_float64",
                                                             [CELL_LESS] = "f64_less",
                                                             [CELL_LESS_EQUAL] = "f64_at_most",
                                                             [CELL_EQUAL] = "f64_equal",
                                                             [CELL_NOT_EQUAL] = "!f64_equal"};

/* Integers wrap round, so they are added and multiplied without their signs. */
static struct code operation_code(enum cell_op op, enum gc_dtype dtype, const int *x)
{
    static const char *const words[CELL_OP_COUNT] = {[CELL_SQRT] = "sqrt",
                                                     [CELL_EXP] = "exp",
                                                     [CELL_LOG] = "log",
                                                     [CELL_SIN] = "sin",
                                                     [CELL_COS] = "cos",
                                                     [CELL_TAN] = "tan",
                                                     [CELL_TANH] = "tanh",
                                                     [CELL_ARCTAN2] = "atan2",
                                                     [CELL_ADD] = "+",
                                                     [CELL_SUBTRACT] = "-",
                                                     [CELL_MULTIPLY] = "*",
                                                     [CELL_DIVIDE] = "/",
                                                     [CELL_FLOOR_DIVIDE] = "floor_divide",
                                                     [CELL_REMAINDER] = "remainder",
                                                     [CELL_POWER] = "power",
                                                     [CELL_MINIMUM] = "MINIMUM",
                                                     [CELL_MAXIMUM] = "MAXIMUM",
                                                     [CELL_AND] = "&",
                                                     [CELL_OR] = "|",
                                                     [CELL_XOR] = "^",
                                                     [CELL_LESS] = "<",
                                                     [CELL_LESS_EQUAL] = "<=",
                                                     [CELL_EQUAL] = "==",
                                                     [CELL_NOT_EQUAL] = "!="};
    const bool is_real = is_float(dtype), has_sign = gc_dtype_kind(dtype) == 'i';
    const char *wrapping = is_real ? "" : gc_dtype_size(dtype) == 8 ? "(ulong)" : "(uint)";
    const char *own = dtype == GC_FLOAT64 ? "" : "_float"; /* for kernels/expression/elementary.h */
    if (dtype == GC_FLOAT64 && float64_functions[op])
        return op < CELL_ARCTAN2 ? code_of("%s(v%d)", float64_functions[op], x[0])
                                 : code_of("%s(v%d, v%d)", float64_functions[op], x[0], x[1]);
    switch (op) {
    case CELL_NEGATE:
        return code_of("-%sv%d", wrapping, x[0]);
    case CELL_INVERT:
        return code_of("%cv%d", dtype == GC_BOOL ? '!' : '~', x[0]);
    case CELL_ABS:
        return is_real ? code_of("fabs(v%d)", x[0])
                       : code_of("v%d < 0 ? -%sv%d : v%d", x[0], wrapping, x[0], x[0]);
    case CELL_FLOOR:
        return code_of("%s(v%d)", is_real ? "floor" : "", x[0]);
    case CELL_ISNAN:
        return code_of("v%d != v%d", x[0], x[0]);
    case CELL_ISFINITE:
        return is_real ? code_of("fabs(v%d) < INFINITY", x[0]) : code_of("1");
    case CELL_SQRT ... CELL_TANH:
        return code_of("%s%s(v%d)", words[op], op == CELL_SQRT ? "" : own, x[0]);
    case CELL_ARCTAN2:
        return code_of("%s%s(v%d, v%d)", words[op], own, x[0], x[1]);
    case CELL_MINIMUM:
    case CELL_MAXIMUM:
        return code_of("%s(v%d, v%d)", words[op], x[0], x[1]);
    case CELL_ADD ... CELL_MULTIPLY:
        return code_of("%sv%d %s %sv%d", wrapping, x[0], words[op], wrapping, x[1]);
    case CELL_FLOOR_DIVIDE ... CELL_POWER:
        return code_of("%s_%s(v%d, v%d)", words[op],
                       is_real    ? type_name(dtype)
                       : has_sign ? "long"
                                  : "ulong",
                       x[0], x[1]);
    case CELL_WHERE:
        return code_of("v%d ? v%d : v%d", x[0], x[1], x[2]);
    default:
        return code_of("v%d %s v%d", x[0], words[op], x[1]);
    }
}

static int write_cell(struct writer *w, const struct node *node, const struct cell *cell)
{
    int x[3] = {0};
    for (int i = 0; i < node->operand_count; i++)
        x[i] = write_operand(w, node->operands[i], cell->at + node->shape.ndim);
    const enum gc_dtype from = node->operands[0]->dtype;
    if (node->op == CELL_CAST)
        return from == node->dtype
                   ? x[0]
                   : write_value(w, node->dtype, "%s", cast_code(from, node->dtype, x[0]).text);
    w->out->needs_fp64 |= from == GC_FLOAT64 && !float64_functions[node->op];
    const bool is_slow = (node->op >= CELL_EXP && node->op <= CELL_ARCTAN2) ||
                         (node->op >= CELL_FLOOR_DIVIDE && node->op <= CELL_POWER);
    w->out->flops += shape_count(&node->shape) > 1 ? (is_slow ? 32 : 1) : 0;
    return write_value(w, node->dtype, "%s(%s)", node->dtype == GC_FLOAT16 ? "half_from_float" : "",
                       operation_code(node->op, from, x).text);
}

static int write_view(struct writer *w, const struct node *node, const struct cell *cell)
{
    struct cell own = {0};
    for (int axis = 0; axis < node->operands[0]->shape.ndim; axis++) {
        const struct view_axis v = node->view[axis];
        const struct place p = v.axis < 0 ? (struct place){NO_VARIABLE} : cell->at[v.axis];
        own.at[axis] = (struct place){p.variable, v.start + v.step * p.start, v.step * p.step};
    }
    return write_node(w, node->operands[0], &own);
}

static int write_stack(struct writer *w, const struct node *node, const struct cell *cell)
{
    const struct place which = cell->at[0], *end = cell->at + node->shape.ndim;
    if (which.variable == NO_VARIABLE)
        return write_operand(w, node->operands[which.start], end);
    int value = write_operand(w, node->operands[0], end);
    for (int i = 1; i < node->operand_count; i++) {
        const int next = write_operand(w, node->operands[i], end);
        value = write_value(w, node->dtype, "%s == %d ? v%d : v%d", place_code(w, which).text, i,
                            next, value);
    }
    return value;
}

static void remember(struct writer *w, int node, const struct cell *cell, int value)
{
    if (w->known_count == w->known_room) {
        refuse_size(w);
        return;
    }
    w->known[w->known_count++] = (struct known){node, value, w->newest[node], *cell};
    w->newest[node] = w->known_count;
}

int write_node(struct writer *w, const struct node *node, const struct cell *given)
{
    if (w->err->code)
        return 0;
    struct cell cell = {0};
    for (int axis = 0; axis < node->shape.ndim; axis++)
        cell.at[axis] =
            node->shape.sizes[axis] == 1 ? (struct place){NO_VARIABLE} : given->at[axis];
    const int number = node_number(w->graph, node);
    for (int k = w->newest[number]; k; k = w->known[k - 1].older)
        if (memcmp(&w->known[k - 1].cell, &cell, sizeof cell) == 0)
            return w->known[k - 1].value;
    const int value = node_is_in_memory(node)     ? write_load(w, node, &cell)
                      : node->kind == NODE_NUMBER ? write_number(w, node)
                      : node->kind == NODE_CELL   ? write_cell(w, node, &cell)
                      : node->kind == NODE_VIEW   ? write_view(w, node, &cell)
                      : node->kind == NODE_STACK  ? write_stack(w, node, &cell)
                                                  : write_derivative(w, node, &cell);
    remember(w, number, &cell, value);
    return value;
}
