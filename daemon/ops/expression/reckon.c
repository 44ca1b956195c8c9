#include "daemon/ops/expression/reckon.h"

#include "daemon/ops/expression/generate.h"
#include "daemon/ops/stencil/stencil.h"

#include <float.h>
#include <math.h>

long double reckon_slack(enum gc_dtype dtype)
{
    return dtype == GC_FLOAT64   ? 32 * DBL_EPSILON
           : dtype == GC_FLOAT32 ? 32 * FLT_EPSILON
                                 : 0x1p-9L;
}

static uint64_t bits_of(long double whole)
{
    return whole < 0 ? (uint64_t)(int64_t)whole : (uint64_t)whole;
}

static long double from_bits(enum gc_dtype dtype, uint64_t bits)
{
    return gc_dtype_read(dtype, &bits, 0);
}

static long double rounded(struct reckoner *r, enum gc_dtype dtype, long double x)
{
    uint64_t bits = 0;
    if (!is_float(dtype))
        return dtype == GC_BOOL
                   ? x != 0
                   : from_bits(dtype, x >= -0x1p63L && x < 0x1p64L ? bits_of(truncl(x))
                                                                   : UINT64_C(1) << 63);
    gc_dtype_write(dtype, &bits, 0, x);
    r->is_doubtful |= x != 0 && fabsl(x) < FLT_MIN;
    return from_bits(dtype, bits);
}

/* `size` is what its rounding errors are relative to. */
static long double pushed(struct reckoner *r, const struct node *node, long double x,
                          long double size)
{
    const uint64_t coin =
        r->trial < 3
            ? r->trial
            : (uint64_t)(node_number(r->graph, node) + 1) * r->trial * 0x9e3779b97f4a7c15 >> 40;
    const long double push =
        r->trial && isfinite(size) ? (coin & 1 ? 1 : -1) * size * reckon_slack(node->dtype) : 0;
    return rounded(r, node->dtype, push == 0 ? x : x + push);
}

static long double whole_operation(enum cell_op op, enum gc_dtype dtype, long double x,
                                   long double y)
{
    uint64_t a = bits_of(x), b = bits_of(y), power = 1;
    const long double rest = y == 0 ? 0 : fmodl(x, y),
                      is_rounded_up = rest != 0 && (rest < 0) != (y < 0);
    switch (op) {
    case CELL_NEGATE:
        return from_bits(dtype, -a);
    case CELL_INVERT:
        return dtype == GC_BOOL ? !a : from_bits(dtype, ~a);
    case CELL_ABS:
        return from_bits(dtype, x < 0 ? -a : a);
    case CELL_ADD:
        return from_bits(dtype, a + b);
    case CELL_SUBTRACT:
        return from_bits(dtype, a - b);
    case CELL_MULTIPLY:
        return from_bits(dtype, a * b);
    case CELL_FLOOR_DIVIDE:
        return y == 0 ? 0 : from_bits(dtype, bits_of((x - rest) / y - is_rounded_up));
    case CELL_REMAINDER:
        return rest + is_rounded_up * y;
    case CELL_AND:
        return from_bits(dtype, a & b);
    case CELL_OR:
        return from_bits(dtype, a | b);
    case CELL_XOR:
        return from_bits(dtype, a ^ b);
    case CELL_POWER:
        for (; b; b >>= 1, a *= a)
            power *= b & 1 ? a : 1;
        return y < 0 && fabsl(x) != 1 ? 0 : from_bits(dtype, power);
    default:
        return x;
    }
}

static long double real_operation(enum cell_op op, long double x, long double y)
{
    static long double (*const functions[])(long double) = {
        [CELL_ABS] = fabsl, [CELL_FLOOR] = floorl, [CELL_SQRT] = sqrtl,
        [CELL_EXP] = expl,  [CELL_LOG] = logl,     [CELL_SIN] = sinl,
        [CELL_COS] = cosl,  [CELL_TAN] = tanl,     [CELL_TANH] = tanhl};
    const long double rest = op == CELL_FLOOR_DIVIDE || op == CELL_REMAINDER ? fmodl(x, y) : 0;
    const bool is_rounded_up = rest != 0 && (rest < 0) != (y < 0);
    const long double quotient = rintl((x - rest) / y) - is_rounded_up;
    switch (op) {
    case CELL_NEGATE:
        return -x;
    case CELL_ARCTAN2:
        return atan2l(x, y);
    case CELL_ADD:
        return x + y;
    case CELL_SUBTRACT:
        return x - y;
    case CELL_MULTIPLY:
        return x * y;
    case CELL_DIVIDE:
        return x / y;
    case CELL_FLOOR_DIVIDE:
        return y == 0 ? x / y : quotient == 0 ? copysignl(0, x / y) : quotient;
    case CELL_REMAINDER:
        return rest == 0 ? copysignl(0, y) : is_rounded_up ? rest + y : rest;
    case CELL_POWER:
        return powl(x, y);
    default:
        return functions[op](x);
    }
}

/* The cell of an operand that broadcasts against a cell of that shape. */
static uint64_t broadcast_cell(const struct shape *shape, uint64_t cell, const struct shape *own)
{
    uint64_t found = 0, stride = 1;
    for (int back = 1; back <= own->ndim; back++) {
        const uint64_t size = own->sizes[own->ndim - back];
        found += size == 1 ? 0 : cell % size * stride;
        cell /= shape->sizes[shape->ndim - back];
        stride *= size;
    }
    return found;
}

static long double reckon_cell(struct reckoner *r, const struct node *node, uint64_t cell)
{
    long double v[3] = {0};
    for (int i = 0; i < node->operand_count; i++)
        v[i] = reckon(r, node->operands[i],
                      broadcast_cell(&node->shape, cell, &node->operands[i]->shape));
    const long double x = v[0], y = v[1];
    switch (node->op) {
    case CELL_CAST:
        return rounded(r, node->dtype, x);
    case CELL_ISNAN:
        return isnan(x) != 0;
    case CELL_ISFINITE:
        return isfinite(x) != 0;
    case CELL_MINIMUM:
        return x < y || isnan(x) ? x : y;
    case CELL_MAXIMUM:
        return x > y || isnan(x) ? x : y;
    case CELL_LESS:
        return x < y;
    case CELL_LESS_EQUAL:
        return x <= y;
    case CELL_EQUAL:
        return x == y;
    case CELL_NOT_EQUAL:
        return x != y;
    case CELL_WHERE:
        return x != 0 ? y : v[2];
    default:
        break;
    }
    if (!is_float(node->dtype))
        return whole_operation(node->op, node->dtype, x, y);
    /* Arithmetic in float64 is done as such here too, since rounding twice would differ. */
    if (node->dtype == GC_FLOAT64 && node->op >= CELL_ADD && node->op <= CELL_MULTIPLY) {
        const double a = (double)x, b = (double)y;
        return node->op == CELL_ADD ? a + b : node->op == CELL_SUBTRACT ? a - b : a * b;
    }
    const long double answer = real_operation(node->op, x, y);
    const bool is_exact =
        node->op < CELL_SQRT || (node->op >= CELL_ADD && node->op <= CELL_MULTIPLY);
    return pushed(r, node, answer, is_exact ? 0 : fabsl(answer));
}

static uint64_t viewed_cell(const struct node *node, uint64_t cell)
{
    const struct shape *of = &node->operands[0]->shape;
    int64_t at[MAX_NODE_AXES] = {0};
    uint64_t found = 0;
    for (int axis = node->shape.ndim - 1; axis >= 0; cell /= node->shape.sizes[axis--])
        at[axis] = (int64_t)(cell % node->shape.sizes[axis]);
    for (int axis = 0; axis < of->ndim; axis++) {
        const struct view_axis v = node->view[axis];
        found = found * of->sizes[axis] + v.start + (v.axis < 0 ? 0 : v.step * at[v.axis]);
    }
    return found;
}

static long double reckon_derivative(struct reckoner *r, const struct node *node, uint64_t cell)
{
    const struct gc_eval_args *args = r->graph->args;
    const int which = node->derivative.axis, degree = node->derivative.degree,
              radius = (int)args->order / 2;
    const uint64_t *sizes = node->shape.sizes + node->shape.ndim - 3;
    const int64_t size = (int64_t)sizes[which],
                  stride = (int64_t)(which == 2   ? 1
                                     : which == 1 ? sizes[2]
                                                  : sizes[1] * sizes[2]);
    const int64_t at = (int64_t)cell / stride % size,
                  from_edge = at < size - 1 - at ? at : size - 1 - at;
    const bool leans = args->boundary[which] == GC_ONE_SIDED && from_edge < radius,
               is_far = leans && at >= radius;
    const long double middle =
        size > 1 && (leans || degree == 2) ? reckon(r, node->operands[0], cell) : 0;
    long double total = 0, terms = 0;
    for (int j = leans ? 0 : -radius; size > 1 && j <= (leans ? 2 * radius + degree - 1 : radius);
         j++) {
        if (!leans && j == 0)
            continue;
        const int64_t place = leans ? (is_far ? size - 1 - j : j)
                                    : derivative_place(args->boundary[which], at + j, size);
        const long double value =
            place < 0 ? 0 : reckon(r, node->operands[0], cell + (place - at) * stride);
        const long double term =
            derivative_weight(args, degree, leans ? (int)from_edge : -1, j) * (value - middle);
        total += is_far && degree == 1 ? -term : term;
        terms += fabsl(term);
    }
    const long double scale = powl(args->spacing[which], -degree);
    /* Near either end of the range, the device's own steps may leave it. */
    r->is_doubtful |= terms != 0 && (fminl(terms, terms * fabsl(scale)) < 0x1p-100L ||
                                     !(terms < (node->dtype == GC_FLOAT32 ? 0x1p120L : 0x1p1000L)));
    return pushed(r, node, total * scale, terms * fabsl(scale));
}

static long double reckon_stack(struct reckoner *r, const struct node *node, uint64_t cell)
{
    const struct node *part =
        node->operands[cell / (shape_count(&node->shape) / node->operand_count)];
    return reckon(r, part, broadcast_cell(&node->shape, cell, &part->shape));
}

long double reckon(struct reckoner *r, const struct node *node, uint64_t cell)
{
    struct reckoned *last = &r->last[node_number(r->graph, node)];
    const uint64_t key = (uint64_t)(r->trial + 1) << 56 | cell;
    if (last->key == key || --r->budget < 0)
        return last->value;
    const long double value = node_is_in_memory(node)     ? r->fetch(r->context, node, cell)
                              : node->kind == NODE_NUMBER ? node_value(node)
                              : node->kind == NODE_CELL   ? reckon_cell(r, node, cell)
                              : node->kind == NODE_VIEW
                                  ? reckon(r, node->operands[0], viewed_cell(node, cell))
                              : node->kind == NODE_STACK ? reckon_stack(r, node, cell)
                                                         : reckon_derivative(r, node, cell);
    r->is_doubtful |= value != 0 && fabsl(value) < FLT_MIN;
    *last = (struct reckoned){key, value};
    return value;
}
