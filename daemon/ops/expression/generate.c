/* The code for each of a pass's targets, and the whole text. */
#include "daemon/ops/expression/writer.h"
#include "daemon/ops/primitives/addressing.h"

/* The cell of a target that is the given one of those that are done at once. */
static struct cell cell_of(const struct target *target, uint64_t part)
{
    const struct shape *shape = &target->cells->shape;
    struct cell cell = {0};
    for (int axis = target->unrolled_axes - 1; axis >= 0; part /= shape->sizes[axis--])
        cell.at[axis] = (struct place){NO_VARIABLE, (int64_t)(part % shape->sizes[axis])};
    for (int axis = target->unrolled_axes, variable = 0; axis < shape->ndim; axis++)
        cell.at[axis] = shape->sizes[axis] == 1 ? (struct place){NO_VARIABLE}
                                                : (struct place){variable++, 0, 1};
    return cell;
}

void write_store(struct writer *w, int t, const struct cell *cell, int value)
{
    const struct target *target = &w->pass->targets[t];
    const struct gc_layout layout = node_layout(target->node);
    write_line(
        w, EACH_CELL, "%s",
        element_code(w, target->node, &layout, code_of("target%d", t).text, cell, value).text);
}

/* `value` is -1 for the code before and after the cells. */
static void write_total(struct writer *w, const struct node *node, int t, int value)
{
    const enum gc_reduce_op op = node->reduction.op;
    const bool has_keys = op != GC_SUM && is_float(node->dtype);
    const char *own = type_name(node->dtype), *type = op == GC_SUM ? own : "long";
    const char *join = op == GC_MIN            ? "min"
                       : op == GC_MAX          ? "max"
                       : is_float(node->dtype) ? "f64_add"
                                               : "ADD";
    if (value >= 0) {
        const struct code term = has_keys ? code_of("key_of_%s(v%d, %s)", own, value,
                                                    op == GC_MIN ? "LONG_MIN" : "LONG_MAX")
                                          : code_of("v%d", value);
        write_line(w, EACH_CELL, "total%d = is_counted ? %s(total%d, %s) : total%d;", t, join, t,
                   term.text, t);
        w->out->flops++;
        return;
    }
    w->out->has_totals = true;
    write_line(w, BEGIN, "%s total%d = %s;", type, t,
               op == GC_SUM   ? "{0}"
               : op == GC_MIN ? "LONG_MAX"
                              : "LONG_MIN");
    write_line(
        w, END,
        "JOIN_GROUP(%s, %s, total%d) if (id == 0) ((global %s *)target%d)[tile] = %s%s(total%d);",
        type, join, t, own, t, has_keys ? own : "", has_keys ? "_from_key" : "", t);
}

static void write_count(struct writer *w, const struct node *node, int t, int value)
{
    const int bins = write_size(w, node, 0, (int64_t)node->shape.sizes[0]);
    if (value < 0) {
        w->out->has_histogram = true;
        w->out->counts_locally = node->shape.sizes[0] <= LOCAL_BINS;
        write_line(w, BEGIN, "CLEAR_COUNTS(n%d)", bins);
        write_line(w, END, "WRITE_COUNTS(target%d, n%d)", t, bins);
        return;
    }
    const int low = write_node(w, node->operands[1], &(struct cell){0}),
              high = write_node(w, node->operands[2], &(struct cell){0});
    const int bin =
        write_value(w, GC_INT32, "bin_of_f%zu(v%d, v%d, v%d, n%d)",
                    8 * gc_dtype_size(node->operands[0]->dtype), value, low, high, bins);
    write_line(w, EACH_CELL, "COUNT_IN(target%d, is_counted ? v%d : -1)", t, bin);
    w->out->flops += 8;
}

static void write_target(struct writer *w, int t)
{
    const struct target *target = &w->pass->targets[t];
    const struct node *node = target->node;
    const bool is_stored = target->result >= 0 || node->kind == NODE_STORED;
    void (*gather)(struct writer *, const struct node *, int, int) =
        node->kind == NODE_HISTOGRAM ? write_count : write_total;
    uint64_t parts = 1;
    for (int axis = 0; axis < target->unrolled_axes; axis++)
        parts *= target->cells->shape.sizes[axis];
    if (is_stored)
        w->out->bytes += (double)(shape_count(&node->shape) * gc_dtype_size(node->dtype));
    else
        gather(w, node, t, -1);
    for (uint64_t part = 0; part < parts; part++) {
        const struct cell cell = cell_of(target, part);
        const int value = write_node(w, target->cells, &cell);
        if (is_stored)
            write_store(w, t, &cell, value);
        else
            gather(w, node, t, value);
    }
}

static void begin_numbers(struct generated *out, const struct shape *domain)
{
    *out = (struct generated){.number_count = NUMBERS_OWN, .most_cells = shape_count(domain)};
    for (int axis = 0; axis < domain->ndim; axis++) {
        out->numbers[NUMBERS_SIZE + axis] = out->numbers[NUMBERS_CLEAR_TO + axis] =
            domain->sizes[axis];
        out->numbers[NUMBERS_RECIPROCAL + axis] =
            divisor_of(max_u64(domain->sizes[axis], 1)).reciprocal;
    }
}

int generate(const struct graph *graph, const struct fused_pass *pass,
             const struct gc_layout *inputs, const struct fused_fields *fields, int *statements,
             struct generated *out, struct gc_error *err)
{
    begin_numbers(out, &pass->domain);
    AUTO_FREE struct writer *w = calloc(1, sizeof *w);
    AUTO_FREE struct known *known = malloc((*statements + 1) * sizeof *known);
    if (!w || !known)
        return gc_fail_memory(err);
    *w = (struct writer){graph,
                         pass,
                         inputs,
                         out,
                         err,
                         .statements = statements,
                         .variable_count = PASS_AXES,
                         .known_room = *statements,
                         .known = known};
    char *texts[SECTION_COUNT] = {0};
    size_t sizes[SECTION_COUNT];
    bool has_room = true;
    for (int i = 0; i < SECTION_COUNT; i++)
        has_room &= (w->sections[i] = open_memstream(&texts[i], &sizes[i])) != NULL;
    if (has_room && fields)
        write_fused(w, fields);
    else if (has_room && shape_count(&pass->domain) > 0)
        for (int t = 0; t < pass->target_count; t++)
            write_target(w, t);
    out->statement_count = w->known_room - *statements;
    for (int i = 0; i < SECTION_COUNT; i++)
        has_room &= w->sections[i] && fclose(w->sections[i]) == 0;
    if (!has_room ||
        asprintf(&out->text,
                 "#define BEGIN_TILE %s\n#define CELL %s\n#define END_TILE %s\n"
                 "#define LOAD_CELL %s\n#define STORE_CELL %s\n",
                 texts[BEGIN], texts[EACH_CELL], texts[END], texts[LOAD], texts[STORE]) < 0) {
        out->text = NULL;
        (void)gc_fail_memory(err);
    }
    for (int i = 0; i < SECTION_COUNT; i++)
        free(texts[i]);
    return err->code;
}
