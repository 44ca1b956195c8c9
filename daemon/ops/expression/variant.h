/* The ways in which a pass's cells are dealt out to work-items. */
#pragma once

#include "daemon/ops/expression/generate.h"
#include "daemon/runtime/call.h"

struct tiled_pass {
    struct program program;
    KERNEL_LIKE(kernel_take_rows) kernel;
    uint64_t group_size;
    /* The cells of a tile, and of the grid that tiles cut up. That is the domain's last three axes,
     * or else the whole of it as one row. */
    uint64_t tile[3], grid[3];
};

static inline uint64_t count_tiles(const struct shape *domain, const struct tiled_pass *t)
{
    uint64_t tiles = shape_count(domain);
    for (int axis = 0; axis < 3 && tiles > 0; axis++)
        tiles = tiles / t->grid[axis] * ceil_div(t->grid[axis], t->tile[axis]);
    return tiles;
}

/* The program need not have the options that kernels/expression/pass.h reads from the code. */
typedef struct tiled_pass pass_cutter(const struct device *device, const uint64_t *knobs,
                                      const struct shape *domain, const struct generated *code);

struct expression_variant {
    struct variant variant;
    pass_cutter *cut;
    void (*run)(struct run *run, const struct call *call); /* instead, if it hands the work on */
    pass_cutter *cut_fused;                                /* if it takes several steps in a pass */
};

extern const struct expression_variant expression_temporal, expression_blocks, expression_rows,
    expression_turned, expression_plain;

/* Of the inputs that turned would copy. */
double turned_bytes(const struct gc_eval_args *args);
