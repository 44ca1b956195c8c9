/* Working out cells of a graph on the host, by which a generated program is checked. */
#pragma once

#include "daemon/ops/expression/graph.h"

struct reckoner {
    const struct graph *graph;
    /* A cell of a node that is in memory, by its row-major number. */
    long double (*fetch)(void *context, const struct node *node, uint64_t cell);
    void *context;

    /* How what a device need not round correctly is pushed: 0, 1 up, 2 down, or any other at
     * random. */
    unsigned trial;
    int64_t budget;   /* of nodes; past it the answers mean nothing */
    bool is_doubtful; /* it has met a value near an end of the range, where devices differ */
    struct reckoned {
        uint64_t key; /* of the trial and the cell */
        long double value;
    } last[MAX_NODES];
};

long double reckon(struct reckoner *r, const struct node *node, uint64_t cell);

/* How far that pushes a value of the type, relatively. */
long double reckon_slack(enum gc_dtype dtype);
