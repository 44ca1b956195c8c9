/* What an expression can do, with NumPy 2's shapes and types. Each adds to the graph. */
#pragma once

#include "daemon/ops/expression/graph.h"

/* In cells.c. */

const struct node *make_cast(struct graph *g, const struct node *x, enum gc_dtype dtype);

/* Of weak operands alone, an operator gives a weak number, and a function does not. */
const struct node *make_unary(struct graph *g, enum cell_op op, const struct node *x);
const struct node *make_binary(struct graph *g, enum cell_op op, const struct node *a,
                               const struct node *b);
const struct node *make_where(struct graph *g, const struct node *test, const struct node *a,
                              const struct node *b);
const struct node *make_weak(struct graph *g, const struct node *x);

/* The type that holds them all. */
enum gc_dtype common_type(const struct node *const *nodes, int count);

/* In fields.c. Vectors lie along the first axis, and derivatives are along the last three. */

const struct node *make_stack(struct graph *g, const struct node *const *parts, int count);
const struct node *make_dot(struct graph *g, const struct node *a, const struct node *b);
const struct node *make_cross(struct graph *g, const struct node *a, const struct node *b);
const struct node *make_mag(struct graph *g, const struct node *x);
const struct node *make_derivative(struct graph *g, const struct node *x, int axis, int degree);
const struct node *make_operator(struct graph *g, enum gc_operator op, const struct node *x);

/* In reductions.c. */

struct reducing {
    enum gc_reduce_op op;
    bool has_axes;
    unsigned axes; /* a bit for each */
    int64_t ddof;
    bool skip_nan;
};
const struct node *make_reduction(struct graph *g, const struct node *x, struct reducing how);
const struct node *make_histogram(struct graph *g, const struct node *x, int64_t bins,
                                  const struct node *low, const struct node *high);

/* The request of reduce that gives a reduction, from an array of that layout. */
struct gc_reduce_args reduction_args(const struct reduction *reduction, struct gc_layout operand);
