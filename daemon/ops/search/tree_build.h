/* The tree of a search's base: built, or found with a resident array and brought up to date. Its
 * layout is in kernels/search/tree.h. */
#pragma once

#include "daemon/ops/search/variant.h"

struct built_tree {
    struct tree shape;
    uint64_t width;
    enum gc_dtype dtype;
    struct buffer *points, *boxes;
    struct buffer *lowest; /* which begins with the rows in their order */
};

struct built_tree tree_take(struct run *run, struct searcher *searcher, uint64_t width);

static inline uint64_t tree_lanes(const struct built_tree *tree)
{
    return tree->shape.starts[tree->shape.top + 1] * tree->width;
}

/* Of one level. */
static inline uint64_t tree_level_lanes(const struct built_tree *tree, uint32_t level)
{
    return (tree->shape.starts[level + 1] - tree->shape.starts[level]) * tree->width;
}

/* For a program that includes tree.h, and reads that set as A. */
struct program tree_program(const struct kernel_source *source, enum gc_metric metric,
                            const struct search *search, const struct row_set *set,
                            const struct built_tree *tree);

/* Fills `shown` as `lowest` would be if only the rows that are true in `visible` were there. */
void tree_hide(struct run *run, const struct search *search, const struct built_tree *tree,
               const struct buffer *visible, struct buffer *shown);
