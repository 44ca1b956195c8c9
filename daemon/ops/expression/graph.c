#include "daemon/ops/expression/graph.h"

#include <stdarg.h>

static struct gc_layout plain_layout(enum gc_dtype dtype, const struct shape *shape)
{
    struct gc_layout layout = {dtype, shape->ndim};
    memcpy(layout.shape, shape->sizes, sizeof shape->sizes);
    return layout;
}

struct gc_layout node_layout(const struct node *node)
{
    const struct gc_layout layout = plain_layout(node->dtype, &node->shape), *bricks = node->bricks;
    return bricks ? gc_layout_bricked(&layout, bricks->shape + bricks->ndim - 3) : layout;
}

uint64_t shape_count(const struct shape *shape)
{
    const struct gc_layout layout = plain_layout(GC_BOOL, shape);
    return gc_layout_count(&layout);
}

struct gc_text shape_text(const struct shape *shape)
{
    const struct gc_layout layout = plain_layout(GC_BOOL, shape);
    return gc_shape_text(&layout);
}

bool shapes_equal(const struct shape *a, const struct shape *b)
{
    return a->ndim == b->ndim && memcmp(a->sizes, b->sizes, a->ndim * sizeof *a->sizes) == 0;
}

const struct node *graph_fail(struct graph *g, const char *format, ...)
{
    static const struct node nothing = {NODE_NUMBER, GC_FLOAT64};
    va_list list;
    va_start(list, format);
    if (!g->err->code) {
        g->err->code = GC_ERR_INVALID;
        vsnprintf(g->err->message, sizeof g->err->message, format, list);
    }
    va_end(list);
    return &nothing;
}

void node_begin(struct node *node, enum node_kind kind, enum gc_dtype dtype,
                const struct shape *shape)
{
    memset(node, 0, sizeof *node);
    node->kind = kind;
    node->dtype = dtype;
    node->shape.ndim = shape->ndim;
    memcpy(node->shape.sizes, shape->sizes, shape->ndim * sizeof *shape->sizes);
}

static bool keeps_grid(const struct node *node, const struct node *operand)
{
    const int first = node->shape.ndim - 3;
    bool keeps = operand->bricks && first >= 0 && node->kind < NODE_REDUCTION;
    for (int a = 0; keeps && a < 3; a++) {
        const struct view_axis *along = &node->view[operand->shape.ndim - 3 + a];
        keeps = node->shape.sizes[first + a] == operand->bricks->grid[a] &&
                (node->kind != NODE_VIEW || along->axis == first + a);
    }
    return keeps;
}

const struct node *graph_add(struct graph *g, struct node *node)
{
    node->is_constant = node->kind == NODE_NUMBER || node->kind == NODE_CELL;
    for (int i = 0; i < node->operand_count; i++) {
        const struct node *operand = node->operands[i];
        node->is_constant &= operand->is_constant;
        node->bricks = !node->bricks && keeps_grid(node, operand) ? operand->bricks : node->bricks;
        node->has_derivative |= operand->has_derivative && !node_is_in_memory(node);
        node->has_stack |= operand->has_stack && !node_is_in_memory(node);
        node->level = (int)max_u64(node->level, operand->level + node_is_in_memory(node));
    }
    node->has_derivative |= node->kind == NODE_DERIVATIVE;
    node->has_stack |= node->kind == NODE_STACK;
    const struct gc_layout layout = node_layout(node);
    if (g->err->code || gc_layout_check(&layout, g->err) < 0)
        return graph_fail(g, "it has failed already");
    for (int i = 0; i < g->count; i++) /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison) */
        if (memcmp(&g->nodes[i], node, sizeof *node) == 0)
            return &g->nodes[i];
    if (g->count == MAX_NODES)
        return graph_fail(g, "the expression takes over %d operations", MAX_NODES);
    return memcpy(&g->nodes[g->count++], node, sizeof *node);
}

const struct node *graph_number(struct graph *g, enum gc_dtype dtype, uint64_t bits, int given)
{
    struct node node;
    node_begin(&node, NODE_NUMBER, dtype, &(struct shape){0});
    node.is_weak = true;
    node.number.bits = bits;
    node.number.given = given;
    return graph_add(g, &node);
}

const struct node *graph_integer(struct graph *g, int64_t value)
{
    return graph_number(g, GC_INT64, value, 0);
}

const struct node *graph_real(struct graph *g, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return graph_number(g, GC_FLOAT64, bits, 0);
}

const struct node *graph_view(struct graph *g, const struct node *of, const struct shape *shape,
                              const struct view_axis *axes)
{
    struct node node;
    node_begin(&node, NODE_VIEW, of->dtype, shape);
    node.operands[node.operand_count++] = of;
    memcpy(node.view, axes, of->shape.ndim * sizeof *axes);
    return graph_add(g, &node);
}

const struct node *graph_stored(struct graph *g, const struct node *of)
{
    struct node node;
    node_begin(&node, NODE_STORED, of->dtype, &of->shape);
    node.operands[node.operand_count++] = of;
    return node_is_in_memory(of) ? of : graph_add(g, &node);
}

struct shape graph_broadcast(struct graph *g, const struct node *const *nodes, int count)
{
    struct shape all = nodes[0]->shape;
    for (int i = 1; i < count; i++) {
        const struct shape *next = &nodes[i]->shape, before = all;
        const struct shape *shorter = next->ndim > before.ndim ? &before : next;
        all = next->ndim > before.ndim ? *next : before;
        for (int axis = 0; axis < shorter->ndim; axis++) {
            uint64_t *size = &all.sizes[all.ndim - shorter->ndim + axis];
            if (*size != 1 && shorter->sizes[axis] != 1 && *size != shorter->sizes[axis])
                graph_fail(g, "the shapes %s and %s do not broadcast", shape_text(&before).text,
                           shape_text(next).text);
            *size = *size == 1 ? shorter->sizes[axis] : *size;
        }
    }
    return all;
}
