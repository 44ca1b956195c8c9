/* The code of a pass that takes several time steps, for kernels/expression/temporal.cl. */
#include "daemon/ops/expression/writer.h"

#define LEAST_SIDE 8
#define MOST_FUSED_STATEMENTS 160 /* each of which is unrolled 24 or 48 times */

static const struct cell own_cell = {{{0, 0, 1}, {1, 0, 1}, {2, 0, 1}}};

const char *fusing_unsupported(const struct meaning *m, const struct passes *passes,
                               const struct generated *code, struct fused_fields *fields)
{
    const struct fused_pass *pass = passes->list;
    const uint64_t *sizes = pass->domain.sizes;
    if (passes->count > 1 || pass->by_reduce)
        return "a step takes more than one pass";
    if (m->graph.args->order > 2 || code->one_sided_axes)
        return "it takes order 2, and no one_sided boundary";
    if (pass->domain.ndim != 3 || min_u64(min_u64(sizes[0], sizes[1]), sizes[2]) < LEAST_SIDE)
        return "it takes three sides of 8 cells or more";
    if (code->statement_count > MOST_FUSED_STATEMENTS)
        return "the expression is too long";
    for (const struct result *r = m->results; r < m->results + m->result_count; r++)
        if (r->leader)
            return "a name takes another's old value";
    for (int t = 0; t < pass->target_count; t++)
        for (int i = 0; i < code->source_count; i++) {
            const struct node *source = code->sources[i];
            if (m->results[pass->targets[t].result].carried_to != source->input)
                continue;
            if (fields->count == MOST_FUSED_FIELDS || source->dtype != GC_FLOAT32 ||
                source->shape.ndim != 3 || !shapes_equal(&source->shape, &pass->domain))
                return "what carries over must be one or two scalar fields of float32";
            fields->list[fields->count++] = (struct fused_field){source, t};
        }
    return fields->count ? NULL : "no step reads what the one before it wrote";
}

int write_near(struct writer *w, const struct node *node, const struct cell *cell)
{
    int field = 0;
    while (w->fields && field < w->fields->count && w->fields->list[field].input != node)
        field++;
    if (!w->fields || field == w->fields->count)
        return -1;
    struct cell near = own_cell;
    const struct neighbour n = w->neighbour;
    if (n.own.variable >= 0 && n.own.variable < 3 && n.own.start == 0 && n.own.step == 1)
        near.at[n.own.variable].variable = n.variable;
    const int axis = (int)n.own.variable;
    if (memcmp(cell, &own_cell, sizeof *cell) == 0)
        return write_value(w, GC_FLOAT32, "NEAR(%d, 0, 0)", field);
    if (memcmp(cell, &near, sizeof *cell) != 0)
        gc_error_set(w->err, GC_ERR_UNSUPPORTED, "a field is indexed");
    return n.is_mirrored
               ? write_value(w, GC_FLOAT32, "p%d > at[%d] ? NEAR(%d, %d, 1) : NEAR(%d, %d, -1)",
                             n.variable, axis, field, axis, field, axis)
               : write_value(w, GC_FLOAT32, "NEAR(%d, %d, %d)", field, axis, n.shift);
}

void write_fused(struct writer *w, const struct fused_fields *fields)
{
    FILE *each_cell = w->sections[EACH_CELL];
    w->out->fields = *fields;
    w->sections[EACH_CELL] = w->sections[LOAD];
    for (int f = 0; f < fields->count; f++)
        write_line(w, EACH_CELL, "NEWEST(%d) = v%d;", f,
                   write_node(w, fields->list[f].input, &own_cell));
    forget_values(w, 0);

    w->sections[EACH_CELL] = w->sections[STORE];
    for (int f = 0; f < fields->count; f++) {
        const int t = fields->list[f].target;
        w->out->bytes += (double)(shape_count(&w->pass->domain) * sizeof(float));
        write_store(w, t, &own_cell, write_value(w, GC_FLOAT32, "NEWEST(%d)", f));
    }

    w->sections[EACH_CELL] = each_cell;
    w->fields = fields;
    for (int f = 0; f < fields->count; f++)
        write_line(w, EACH_CELL, "NEWEST(%d) = v%d;", f,
                   write_node(w, w->pass->targets[fields->list[f].target].cells, &own_cell));
}
