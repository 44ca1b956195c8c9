#include "daemon/ops/expression/passes.h"

#define MOST_UNROLLED 16

/* Components are done together, so that they share what they read. */
static int unrolled_axes(const struct node *cells)
{
    const struct shape *shape = &cells->shape;
    const int rest = cells->has_derivative && shape->ndim > 3 ? 3 : 1;
    int axes = 0;
    for (uint64_t count = 1; cells->has_stack && axes < shape->ndim - rest; axes++)
        if ((count *= shape->sizes[axes]) > MOST_UNROLLED || count == 0)
            break;
    return axes;
}

static struct shape domain_of(const struct target *target)
{
    const struct shape *shape = &target->cells->shape;
    struct shape domain = {0, {1}};
    for (int axis = target->unrolled_axes; axis < shape->ndim; axis++)
        if (shape->sizes[axis] != 1)
            domain.sizes[domain.ndim++] = shape->sizes[axis];
    domain.ndim += domain.ndim == 0;
    return domain;
}

static bool can_take(const struct fused_pass *pass, const struct fused_pass *wanted,
                     const struct target *target)
{
    bool can = !pass->by_reduce && !wanted->by_reduce && pass->level == wanted->level &&
               pass->target_count < PASS_TARGETS && shapes_equal(&pass->domain, &wanted->domain);
    for (int i = 0;
         i < pass->target_count && target->node->kind == NODE_HISTOGRAM && target->result < 0; i++)
        can &= pass->targets[i].node->kind != NODE_HISTOGRAM || pass->targets[i].result >= 0;
    return can;
}

static int add(struct passes *passes, struct fused_pass wanted, struct target target,
               struct gc_error *err)
{
    if (!wanted.by_reduce) {
        target.unrolled_axes = unrolled_axes(target.cells);
        wanted.domain = domain_of(&target);
    }
    struct fused_pass *pass = passes->list;
    while (pass < passes->list + passes->count && !can_take(pass, &wanted, &target))
        pass++;
    if (pass == passes->list + MAX_PASSES)
        return gc_fail(err, GC_ERR_TOO_LARGE, "the expression takes over %d passes; split it",
                       MAX_PASSES);
    if (pass == passes->list + passes->count)
        passes->list[passes->count++] = wanted;
    pass->targets[pass->target_count++] = target;
    return 0;
}

static int add_node(struct passes *passes, const struct node *node, const struct node *reader,
                    struct gc_error *err)
{
    const bool by_reduce = node->kind == NODE_REDUCTION && !node->reduction.is_fused;
    const char *reason = by_reduce                      ? "reduces an array that is in memory"
                         : node->kind == NODE_REDUCTION ? "works out a reduction"
                         : node->kind == NODE_HISTOGRAM ? "counts a histogram"
                         : reader->kind == NODE_REDUCTION
                             ? "stores an array, for a reduction that cannot be fused"
                             : "stores a derivative, for a derivative of it";
    return add(passes, (struct fused_pass){node->level - 1, reason, by_reduce ? node : NULL},
               (struct target){node, -1, node->operands[0]}, err);
}

int passes_plan(const struct meaning *m, struct passes *out, struct gc_error *err)
{
    const struct graph *g = &m->graph;
    const struct node *readers[MAX_NODES] = {0}; /* one of each node that is needed */
    int levels = 0;
    for (int i = 0; i < m->result_count; i++) {
        readers[node_number(g, m->results[i].node)] = m->results[i].node;
        levels = (int)max_u64(levels, m->results[i].node->level + 1);
    }
    for (int n = g->count - 1; n >= 0; n--)
        for (int i = 0; readers[n] && i < g->nodes[n].operand_count; i++)
            readers[node_number(g, g->nodes[n].operands[i])] = &g->nodes[n];
    out->count = 0;
    for (int level = 0; level < levels; level++) {
        for (int n = 0; n < g->count; n++)
            if (readers[n] && g->nodes[n].kind >= NODE_STORED && g->nodes[n].level == level + 1 &&
                add_node(out, &g->nodes[n], readers[n], err) < 0)
                return err->code;
        for (int i = 0; i < m->result_count; i++) {
            const struct node *node = m->results[i].node;
            const struct fused_pass wanted = {
                level, level ? "writes outputs that need an earlier pass" : "writes outputs"};
            if (node->level == level && !m->results[i].leader &&
                add(out, wanted, (struct target){node, i, node}, err) < 0)
                return err->code;
        }
    }
    return 0;
}
