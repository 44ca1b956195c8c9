/* The code for a derivative. As in kernels/stencil/stencil.h, it weighs differences. */
#include "daemon/ops/expression/writer.h"
#include "daemon/ops/stencil/stencil.h"

#include <math.h>

struct along {
    const struct node *node;
    const struct cell *cell;
    int axis, radius, degree;
    enum gc_boundary boundary;
    struct code place, size;
    const char *is_clear; /* whether no read leaves the axis */
};

double derivative_weight(const struct gc_eval_args *args, int degree, int from_edge, int j)
{
    const uint64_t radius = args->order / 2;
    return from_edge < 0 ? stencil_weight(degree, 2 * radius + 1, radius, radius + j)
                         : stencil_weight(degree, 2 * radius + degree, from_edge, j);
}

/* Narrows the pass's clear cells to those where start + step * i is from `low` up to `high`. */
static void keep_clear(struct writer *w, struct place p, int64_t low, int64_t high)
{
    const double step = (double)p.step;
    const double one = (double)(low - p.start) / step, other = (double)(high - 1 - p.start) / step;
    const int64_t first = (int64_t)ceil(step > 0 ? one : other),
                  past = (int64_t)floor(step > 0 ? other : one) + 1;
    uint64_t *from = &w->out->numbers[NUMBERS_CLEAR_FROM + p.variable],
             *to = &w->out->numbers[NUMBERS_CLEAR_TO + p.variable];
    *from = max_u64(*from, first < 0 ? 0 : first);
    *to = min_u64(*to, past < 0 ? 0 : past);
    w->out->has_edges = true;
}

/* The operand, at the place that this code gives, which is the next variable. */
static int write_at(struct writer *w, const struct along *a, struct code place)
{
    struct cell cell = *a->cell;
    cell.at[a->axis] = (struct place){w->variable_count++, 0, 1};
    write_line(w, EACH_CELL, "const place_t p%d = %s;", w->variable_count - 1, place.text);
    return write_node(w, a->node->operands[0], &cell);
}

static int write_shifted(struct writer *w, const struct along *a, int shift)
{
    const struct place own = a->cell->at[a->axis];
    const int variable = w->variable_count;
    w->neighbour = (struct neighbour){own, variable, shift, a->boundary == GC_MIRROR};
    /* Past a mirror, the lanes would be in reverse. */
    if (is_in_blocks(w, own, a->node->shape.sizes[a->axis]) && a->boundary != GC_MIRROR &&
        variable < MAX_SHIFTED) {
        w->shifts[variable] = (int8_t)shift;
        write_line(w, EACH_CELL,
                   "const place_t b%d = place_for(%s || !BLOCK_SHIFT(%d), %d, %s - lane + "
                   "BLOCK_SHIFT(%d), %s);",
                   variable, a->is_clear, shift, a->boundary, a->place.text, shift, a->size.text);
    }
    /* A cell of the same block is on the axis, and saying so lets the two share a load. */
    const bool is_in_planes =
        own.variable != NO_VARIABLE && own.variable == w->pass->domain.ndim - 3 && own.step == 1;
    const bool is_in_patch =
        w->fields && own.variable != NO_VARIABLE && own.start == 0 && own.step == 1;
    const struct code is_clear =
        is_in_patch    ? code_of("STAYS_INSIDE(%d, %d)", (int)own.variable, shift)
        : is_in_planes ? code_of("%s || IS_IN_PLANES(%d)", a->is_clear, shift)
                       : code_of("%s", a->is_clear);
    const int value = write_at(w, a,
                               code_of("place_for(%s, %d, %s + %d, %s)", is_clear.text, a->boundary,
                                       a->place.text, shift, a->size.text));
    return a->boundary != GC_ZERO
               ? value
               : write_value(w, a->node->dtype, "%s || (index_t)(%s + %d) < %s ? v%d : 0",
                             is_clear.text, a->place.text, shift, a->size.text, value);
}

static int write_central(struct writer *w, const struct along *a)
{
    const enum gc_dtype dtype = a->node->dtype;
    const int middle = a->degree == 2 ? write_node(w, a->node->operands[0], a->cell) : 0;
    int total = -1;
    for (int k = a->radius; k > 0; k--) {
        const int before = write_shifted(w, a, -k), after = write_shifted(w, a, k);
        const struct code gap =
            a->degree == 1 ? code_of("v%d - v%d", after, before)
                           : code_of("(v%d - v%d) + (v%d - v%d)", after, middle, before, middle);
        const double value = derivative_weight(w->graph->args, a->degree, -1, k);
        if (total < 0 && value == 1) {
            total = write_value(w, dtype, "%s", gap.text);
            continue;
        }
        const int weight = write_real(w, w->graph, a->degree, dtype, value);
        total = total < 0 ? write_value(w, dtype, "n%d * (%s)", weight, gap.text)
                          : write_value(w, dtype, "fma(n%d, %s, v%d)", weight, gap.text, total);
    }
    w->out->flops += (2 * a->degree + 1) * a->radius + 1;
    return total;
}

static int edge_weights(struct writer *w, const struct along *a)
{
    int *table = &w->edge_weights[a->degree];
    for (int i = 0, count = *table ? 0 : a->radius * MAX_WINDOW; i < count; i++) {
        const int j = i % MAX_WINDOW;
        const double weight = j < 2 * a->radius + a->degree
                                  ? derivative_weight(w->graph->args, a->degree, i / MAX_WINDOW, j)
                                  : 0;
        uint64_t bits;
        memcpy(&bits, &weight, sizeof bits);
        *table = add_number(w, bits) - i;
    }
    return *table;
}

/* Replaces the total near an edge. The far edge is the near one in a mirror. */
static void write_one_sided(struct writer *w, const struct along *a, int total)
{
    const char *place = a->place.text, *size = a->size.text;
    const int known_count = w->known_count;
    const int64_t variable = a->cell->at[a->axis].variable;
    if (variable != NO_VARIABLE)
        w->out->one_sided_axes |= 1U << variable;
    write_line(w, EACH_CELL,
               "if (!%s && (%s < %d || %s >= %s - %d)) { const bool is_far = %s >= %d; v%d = 0;",
               variable == NO_VARIABLE ? "false" : "(is_clear || in_block)", place, a->radius,
               place, size, a->radius, place, a->radius, total);
    const int middle = write_node(w, a->node->operands[0], a->cell);
    write_line(w, EACH_CELL, "for (int j = 0; j < %d; j++) {", 2 * a->radius + a->degree);
    const int value = write_at(w, a, code_of("is_far ? %s - 1 - j : j", size));
    write_line(w, EACH_CELL,
               "v%d = fma(%s_from_number(numbers[%d + MAX_WINDOW * (is_far ? %s - 1 - %s : %s) + "
               "j]), v%d - v%d, v%d); }",
               total, type_name(a->node->dtype), edge_weights(w, a), size, place, place, value,
               middle, total);
    write_line(w, EACH_CELL, "v%d = is_far && %d == 1 ? -v%d : v%d; }", total, a->degree, total,
               total);
    forget_values(w, known_count);
}

int write_derivative(struct writer *w, const struct node *node, const struct cell *cell)
{
    const struct gc_eval_args *args = w->graph->args;
    const int which = node->derivative.axis, axis = node->shape.ndim - 3 + which;
    const int64_t size = (int64_t)node->shape.sizes[axis];
    const struct place place = cell->at[axis];
    w->out->needs_fp64 |= node->dtype == GC_FLOAT64;
    if (size == 1)
        return write_value(w, node->dtype, "0");
    struct along a = {node,
                      cell,
                      axis,
                      (int)args->order / 2,
                      node->derivative.degree,
                      args->boundary[which],
                      place_code(w, place),
                      code_of("n%d", write_size(w, w->graph, which, size)),
                      "false"};
    /* Along the other axes, a place is found once for a whole row. */
    if (place.variable != NO_VARIABLE &&
        (place.variable == w->pass->domain.ndim - 1 || a.boundary == GC_ONE_SIDED)) {
        a.is_clear = "is_clear";
        keep_clear(w, place, a.radius, size - a.radius);
    }
    w->out->has_derivative = true;
    w->out->has_boundary |= a.boundary != GC_PERIODIC;
    const double flops = w->out->flops;
    const int total = write_central(w, &a);
    const double central_flops = w->out->flops - flops;
    if (a.boundary == GC_ONE_SIDED)
        write_one_sided(w, &a, total);
    w->out->flops = flops + central_flops;
    return write_value(w, node->dtype, "n%d * v%d",
                       write_real(w, args, 3 * a.degree + which, node->dtype,
                                  pow(args->spacing[which], -a.degree)),
                       total);
}
