/* Operations on each cell: their types, and what is worked out from numbers in the text. */
#include "daemon/ops/expression/operations.h"

#include <math.h>

static int rank_of(enum gc_dtype dtype)
{
    return dtype == GC_BOOL ? 0 : is_float(dtype) ? 2 : 1;
}

/* The least float type that holds its values. */
static enum gc_dtype float_type(enum gc_dtype dtype)
{
    return is_float(dtype)
               ? dtype
               : (enum gc_dtype)gc_dtype_find('f', min_u64(2 * gc_dtype_size(dtype), 8));
}

static enum gc_dtype promoted(enum gc_dtype a, enum gc_dtype b)
{
    if (a == GC_BOOL || b == GC_BOOL)
        return a == GC_BOOL ? b : a;
    if (is_float(a) || is_float(b))
        a = float_type(a), b = float_type(b);
    if (gc_dtype_kind(a) == gc_dtype_kind(b))
        return a > b ? a : b;
    const enum gc_dtype with_sign = a < b ? a : b, without = a < b ? b : a;
    const size_t size = max_u64(gc_dtype_size(with_sign), 2 * gc_dtype_size(without));
    return size > 8 ? GC_FLOAT64 : (enum gc_dtype)gc_dtype_find('i', size);
}

enum gc_dtype common_type(const struct node *const *nodes, int count)
{
    enum gc_dtype types[2] = {GC_BOOL, GC_BOOL}; /* of the strong, and of the weak */
    for (int i = 0; i < count; i++) {
        enum gc_dtype *type = &types[nodes[i]->is_weak];
        const bool are_python_integers =
            nodes[i]->is_weak && rank_of(*type) == 1 && rank_of(nodes[i]->dtype) == 1;
        *type = are_python_integers && *type != nodes[i]->dtype ? GC_INT64
                                                                : promoted(*type, nodes[i]->dtype);
    }
    if (rank_of(types[1]) > rank_of(types[0]))
        return types[1];
    /* An integer that the job works out cannot be refused for not fitting, so it is given room. */
    for (int i = 0; i < count && rank_of(types[0]) == 1; i++)
        if (nodes[i]->is_weak && !nodes[i]->is_constant) {
            const bool is_cast = nodes[i]->kind == NODE_CELL && nodes[i]->op == CELL_CAST;
            types[0] = promoted(types[0], (is_cast ? nodes[i]->operands[0] : nodes[i])->dtype);
        }
    return types[0];
}

static const struct node *make_cell(struct graph *g, enum cell_op op, enum gc_dtype dtype,
                                    bool is_weak, const struct node *const *operands, int count)
{
    const struct shape shape = graph_broadcast(g, operands, count);
    struct node node;
    node_begin(&node, NODE_CELL, dtype, &shape);
    node.op = op;
    node.is_weak = is_weak;
    for (; node.operand_count < count; node.operand_count++)
        node.operands[node.operand_count] = operands[node.operand_count];
    return graph_add(g, &node);
}

const struct node *make_cast(struct graph *g, const struct node *x, enum gc_dtype dtype)
{
    if (x->kind == NODE_NUMBER && rank_of(x->dtype) == 1 && rank_of(dtype) == 1) {
        const long double size = ldexpl(1, 8 * (int)gc_dtype_size(dtype));
        const long double least = gc_dtype_kind(dtype) == 'i' ? -size / 2 : 0;
        if (node_value(x) < least || node_value(x) >= least + size)
            return graph_fail(g, "%.0Lf is out of range for %s", node_value(x),
                              gc_dtype_names[dtype]);
    }
    return x->dtype == dtype && !x->is_weak ? x : make_cell(g, CELL_CAST, dtype, false, &x, 1);
}

const struct node *make_weak(struct graph *g, const struct node *x)
{
    const enum gc_dtype dtype = is_float(x->dtype)                             ? GC_FLOAT64
                                : x->dtype == GC_BOOL || x->dtype == GC_UINT64 ? x->dtype
                                                                               : GC_INT64;
    return x->is_weak ? x : make_cell(g, CELL_CAST, dtype, true, &x, 1);
}

static bool is_in_text(const struct node *x)
{
    return x->kind == NODE_NUMBER && !x->number.given;
}

static const struct node *whole_number(struct graph *g, long double value, bool is_given)
{
    if (value < INT64_MIN || value > UINT64_MAX)
        return graph_fail(g, "%.0Lf does not fit in 64 bits; write a number with a point", value);
    return graph_number(g, value > INT64_MAX ? GC_UINT64 : GC_INT64,
                        value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value, -is_given);
}

const struct node *make_unary(struct graph *g, enum cell_op op, const struct node *x)
{
    if (op == CELL_NEGATE && x->kind == NODE_NUMBER && !is_float(x->dtype))
        return whole_number(g, -node_value(x), x->number.given);
    if (op == CELL_NEGATE && is_in_text(x))
        return graph_real(g, -(double)node_value(x));
    if (op == CELL_NEGATE && x->dtype == GC_BOOL && !x->is_weak)
        return graph_fail(g, "- does not take bool; use ~");
    if (op == CELL_INVERT && is_float(x->dtype))
        return graph_fail(g, "~ takes bool or integers, not %s", gc_dtype_names[x->dtype]);
    const bool is_weak = x->is_weak && (op == CELL_NEGATE || op == CELL_INVERT);
    x = make_cast(g, x,
                  op >= CELL_SQRT                                          ? float_type(x->dtype)
                  : op == CELL_NEGATE && x->is_weak && !is_float(x->dtype) ? GC_INT64
                                                                           : x->dtype);
    return make_cell(g, op, op == CELL_ISNAN || op == CELL_ISFINITE ? GC_BOOL : x->dtype, is_weak,
                     &x, 1);
}

/* Integers compare by their values, whatever their types. */
static const struct node *make_comparison(struct graph *g, enum cell_op op, const struct node *a,
                                          const struct node *b)
{
    const bool is_weak = a->is_weak && b->is_weak,
               are_whole = !is_float(a->dtype) && !is_float(b->dtype);
    const bool is_wide = a->dtype == GC_UINT64 || b->dtype == GC_UINT64;
    const enum gc_dtype dtype = are_whole && (is_wide || a->is_weak || b->is_weak)
                                    ? (is_wide ? GC_UINT64 : GC_INT64)
                                    : common_type((const struct node *[]){a, b}, 2);
    const struct node *sides[] = {a, b};
    for (int i = 0; i < 2; i++)
        sides[i] = sides[i]->dtype == dtype ? sides[i]
                                            : make_cell(g, CELL_CAST, dtype, false, &sides[i], 1);
    const struct node *outcome = make_cell(g, op, GC_BOOL, is_weak, sides, 2);
    const struct node *with_sign = gc_dtype_kind(a->dtype) == 'i' ? a : b;
    if (dtype != GC_UINT64 || gc_dtype_kind(with_sign->dtype) != 'i')
        return outcome;
    const bool if_negative = op == CELL_NOT_EQUAL || (op != CELL_EQUAL && with_sign == a);
    const struct node *choices[] = {make_comparison(g, CELL_LESS, with_sign, graph_integer(g, 0)),
                                    graph_number(g, GC_BOOL, if_negative, 0), outcome};
    return make_cell(g, CELL_WHERE, GC_BOOL, is_weak, choices, 3);
}

/* Constant integers are worked out here, so that they can be indices. NULL for any others. */
static const struct node *folded(struct graph *g, enum cell_op op, const struct node *a,
                                 const struct node *b)
{
    if (a->kind != NODE_NUMBER || b->kind != NODE_NUMBER || rank_of(a->dtype) != 1 ||
        rank_of(b->dtype) != 1)
        return NULL;
    const long double x = node_value(a), y = node_value(b);
    const long double value = op == CELL_ADD                      ? x + y
                              : op == CELL_SUBTRACT               ? x - y
                              : op == CELL_MULTIPLY               ? x * y
                              : op == CELL_FLOOR_DIVIDE && y != 0 ? floorl(x / y)
                              : op == CELL_REMAINDER && y != 0    ? x - floorl(x / y) * y
                              : op == CELL_POWER && y >= 0        ? powl(x, y)
                                                                  : NAN;
    return isnan(value) ? NULL : whole_number(g, value, a->number.given || b->number.given);
}

/* `x` has the answer's type. NULL if there is no quicker way than pow. */
static const struct node *small_power(struct graph *g, const struct node *x, long double exponent,
                                      bool is_weak)
{
    if (exponent == 0.5 && is_float(x->dtype))
        return make_cell(g, CELL_SQRT, x->dtype, is_weak, &x, 1);
    if (exponent != 2 && !((exponent == 3 || exponent == 4) && x->dtype != GC_FLOAT16))
        return NULL;
    const struct node *lower = exponent == 2 ? x : small_power(g, x, 2, false);
    return make_cell(g, CELL_MULTIPLY, x->dtype, is_weak,
                     (const struct node *[]){lower, exponent == 3 ? x : lower}, 2);
}

static enum gc_dtype binary_type(enum cell_op op, const struct node *a, const struct node *b)
{
    const enum gc_dtype dtype = common_type((const struct node *[]){a, b}, 2);
    const bool are_weak = a->is_weak && b->is_weak;
    if (op == CELL_ARCTAN2)
        return a->is_weak || b->is_weak ? float_type(dtype)
                                        : promoted(float_type(a->dtype), float_type(b->dtype));
    if (!is_float(dtype) && (op == CELL_DIVIDE || (op == CELL_POWER && are_weak &&
                                                   b->kind == NODE_NUMBER && node_value(b) < 0)))
        return GC_FLOAT64;
    if (dtype == GC_BOOL && are_weak && op <= CELL_POWER)
        return GC_INT64;
    return dtype == GC_BOOL && op >= CELL_FLOOR_DIVIDE && op <= CELL_POWER ? GC_INT8 : dtype;
}

const struct node *make_binary(struct graph *g, enum cell_op op, const struct node *a,
                               const struct node *b)
{
    const struct node *quick = folded(g, op, a, b);
    if (quick || op >= CELL_LESS)
        return quick ? quick : make_comparison(g, op, a, b);
    const enum gc_dtype dtype = binary_type(op, a, b);
    const bool is_function = op == CELL_ARCTAN2 || op == CELL_MINIMUM || op == CELL_MAXIMUM;
    const bool is_weak = a->is_weak && b->is_weak && !is_function;
    if (op == CELL_SUBTRACT && dtype == GC_BOOL)
        return graph_fail(g, "- does not take two of bool; use ^");
    if (op >= CELL_AND && is_float(dtype))
        return graph_fail(g,
                          "&, | and ^ take bool or integers, not %s and %s; a comparison beside "
                          "them needs parentheses, and a power is **",
                          gc_dtype_names[a->dtype], gc_dtype_names[b->dtype]);
    if (op == CELL_POWER && !is_float(dtype) && b->kind == NODE_NUMBER && node_value(b) < 0)
        return graph_fail(g, "integers take no negative power; cast them first");
    const struct node *x = make_cast(g, a, dtype);
    if (op == CELL_POWER && is_in_text(b) && (quick = small_power(g, x, node_value(b), is_weak)))
        return quick;
    if (dtype == GC_BOOL && (op == CELL_ADD || op == CELL_MULTIPLY))
        op = op == CELL_ADD ? CELL_OR : CELL_AND;
    return make_cell(g, op, dtype, is_weak, (const struct node *[]){x, make_cast(g, b, dtype)}, 2);
}

const struct node *make_where(struct graph *g, const struct node *test, const struct node *a,
                              const struct node *b)
{
    const enum gc_dtype dtype = common_type((const struct node *[]){a, b}, 2);
    const struct node *operands[] = {make_cast(g, test, GC_BOOL), make_cast(g, a, dtype),
                                     make_cast(g, b, dtype)};
    return make_cell(g, CELL_WHERE, dtype, false, operands, 3);
}
