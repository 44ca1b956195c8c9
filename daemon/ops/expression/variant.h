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

struct expression_variant {
    struct variant variant;
    /* The program need not have the options that kernels/expression/pass.h reads from the code. */
    struct tiled_pass (*cut)(const struct device *device, const uint64_t *knobs,
                             const struct shape *domain, const struct generated *code);
    void (*run)(struct run *run, const struct call *call); /* instead, if it hands the work on */
};

extern const struct expression_variant expression_blocks, expression_rows, expression_turned,
    expression_plain;

/* Of the inputs that turned would copy. */
double turned_bytes(const struct gc_eval_args *args);
