/* The code of one pass, for kernels/expression/pass.h. It is made of this folder's own words and
 * of numbers that it counts: no byte of a request gets into it, and sizes and values are arguments.
 */
#pragma once

#include "daemon/ops/expression/passes.h"

#define MAX_PASS_NUMBERS 1024
#define MOST_STATEMENTS 8192
#define MOST_FUSED_FIELDS 2

/* What a pass of several steps carries from one to the next. */
struct fused_fields {
    int count;
    struct fused_field {
        const struct node *input;
        int target;
    } list[MOST_FUSED_FIELDS];
};

struct generated {
    char *text;
    int statement_count;
    bool has_derivative, has_edges, has_totals, has_histogram, counts_locally, has_bricks;
    bool has_boundary;          /* that is not periodic */
    bool needs_fp64;            /* of the device itself */
    unsigned one_sided_axes;    /* a bit for each axis of the domain */
    double flops, bytes;        /* for each cell of the domain, and in all */
    uint64_t most_cells;        /* in any array that it reads or writes */
    struct fused_fields fields; /* none, for a pass of one step */
    int source_count;
    const struct node *sources[PASS_SOURCES];
    int number_count;
    uint64_t numbers[MAX_PASS_NUMBERS];
};

/* Why the steps that have this code cannot share a pass; or NULL, with the fields that they carry.
 */
const char *fusing_unsupported(const struct meaning *meaning, const struct passes *passes,
                               const struct generated *code, struct fused_fields *fields);

/* `inputs` has the layout in which each array is now. *statements counts down what a job may have.
 * The text is for the caller to free, even after a failure. With `fields` it is the code of several
 * steps, or fails with GC_ERR_UNSUPPORTED if one of those is indexed. */
int generate(const struct graph *graph, const struct fused_pass *pass,
             const struct gc_layout *inputs, const struct fused_fields *fields, int *statements,
             struct generated *out, struct gc_error *err);

/* In which a node that is in memory lies. */
static inline struct gc_layout source_layout(const struct node *node,
                                             const struct gc_layout *inputs)
{
    return node->kind == NODE_INPUT && node->input < GC_MAX_INPUTS ? inputs[node->input]
                                                                   : node_layout(node);
}

/* The weights of a derivative at unit spacing: for the cells 1 to 4 away, or in the window of a
 * cell that is `from_edge`. */
double derivative_weight(const struct gc_eval_args *args, int degree, int from_edge, int j);
