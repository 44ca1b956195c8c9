/* An expression as a graph of a few kinds of node, each with its shape and type. Equal nodes are
 * one node, and a node comes after its operands.
 *
 * The first failure sticks, and after it every maker gives some node that is safe to look at. */
#pragma once

#include "proto/methods.h"

#define MAX_NODES 1024
#define MAX_NODE_AXES 8
#define MAX_OPERANDS 16

enum node_kind {
    NODE_NUMBER,
    NODE_INPUT,
    NODE_CELL,  /* an operation on each cell of operands that broadcast */
    NODE_VIEW,  /* some cells of its operand, or the same in another order */
    NODE_STACK, /* along a new first axis; its operands broadcast */
    NODE_DERIVATIVE,
    /* These three are in memory, after a pass of their own. */
    NODE_STORED,
    NODE_REDUCTION,
    NODE_HISTOGRAM, /* of its first operand, between the other two */
};

enum cell_op {
    CELL_CAST,
    CELL_NEGATE,
    CELL_INVERT,
    CELL_ABS,
    CELL_FLOOR,
    CELL_ISNAN,
    CELL_ISFINITE,
    CELL_SQRT,
    CELL_EXP,
    CELL_LOG,
    CELL_SIN,
    CELL_COS,
    CELL_TAN,
    CELL_TANH,
    CELL_ARCTAN2,
    CELL_ADD,
    CELL_SUBTRACT,
    CELL_MULTIPLY,
    CELL_DIVIDE,
    CELL_FLOOR_DIVIDE,
    CELL_REMAINDER,
    CELL_POWER,
    CELL_MINIMUM,
    CELL_MAXIMUM,
    CELL_AND,
    CELL_OR,
    CELL_XOR,
    CELL_LESS,
    CELL_LESS_EQUAL,
    CELL_EQUAL,
    CELL_NOT_EQUAL,
    CELL_WHERE,
    CELL_OP_COUNT,
};

struct shape {
    int ndim;
    uint64_t sizes[MAX_NODE_AXES];
};

/* A view's operand has this place on one of its axes: start + step * the view's own on `axis`. */
struct view_axis {
    int64_t axis, start, step; /* with an axis of -1, start alone */
};

struct reduction {
    int64_t op, axis, ddof; /* as for reduce */
    int64_t kept_axes; /* if not 0, the rest of the operand's axes count as one, which is `axis` */
    bool skip_nan;
    bool is_fused; /* its operand is not in memory, and a pass leaves a part of the answer for each
                      tile */
};

/* Nodes are compared by their bytes, so each starts as zeros. */
struct node {
    enum node_kind kind;
    enum gc_dtype dtype;
    bool is_weak;     /* as a Python number is: it gives way to the other operand's type */
    bool is_constant; /* made of numbers that are known before the job runs */
    struct shape shape;
    int operand_count;
    const struct node *operands[MAX_OPERANDS];
    union {
        struct {
            uint64_t bits; /* as stored */
            int given; /* 1 more than its place among the request's numbers, 0 for one in the text,
                          or -1 for one made from those */
        } number;
        int input; /* an array's place; or GC_MAX_INPUTS more than that of a number which carries
                      over */
        enum cell_op op;
        struct view_axis view[MAX_NODE_AXES];
        struct {
            int axis, degree; /* the axis counts among the last three */
        } derivative;
        struct reduction reduction;
    };

    /* What follows from the rest. */
    const struct gc_layout *bricks; /* of an input whose grid it has kept, or NULL */
    bool has_derivative, has_stack; /* short of anything in memory */
    int level; /* how many passes must come, one after another, before it is read */
};

struct graph {
    const struct gc_eval_args *args;
    struct gc_error *err;
    bool needs_fp64; /* for one of its reductions */
    int count;
    struct node nodes[MAX_NODES];
};

static inline int node_number(const struct graph *g, const struct node *node)
{
    return (int)(node - g->nodes);
}

static inline bool node_is_in_memory(const struct node *node)
{
    return node->kind == NODE_INPUT || node->kind >= NODE_STORED;
}

static inline bool is_float(enum gc_dtype dtype)
{
    return gc_dtype_kind(dtype) == 'f';
}

/* In bricks, if it has kept them. */
struct gc_layout node_layout(const struct node *node);
uint64_t shape_count(const struct shape *shape);
struct gc_text shape_text(const struct shape *shape);
bool shapes_equal(const struct shape *a, const struct shape *b);

const struct node *graph_fail(struct graph *g, const char *format, ...) PRINTF_LIKE(2, 3);

/* Clears a node, for graph_add. */
void node_begin(struct node *node, enum node_kind kind, enum gc_dtype dtype,
                const struct shape *shape);
const struct node *graph_add(struct graph *g, struct node *node);

/* Weak numbers. */
const struct node *graph_number(struct graph *g, enum gc_dtype dtype, uint64_t bits, int given);
const struct node *graph_integer(struct graph *g, int64_t value);
const struct node *graph_real(struct graph *g, double value);

static inline long double node_value(const struct node *number)
{
    return gc_dtype_read(number->dtype, &number->number.bits, 0);
}

const struct node *graph_view(struct graph *g, const struct node *of, const struct shape *shape,
                              const struct view_axis *axes);

/* Itself, if it is in memory already. */
const struct node *graph_stored(struct graph *g, const struct node *of);

/* NumPy's. It fails if they do not fit. */
struct shape graph_broadcast(struct graph *g, const struct node *const *nodes, int count);
