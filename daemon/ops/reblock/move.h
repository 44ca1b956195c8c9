/* What the variants of reblock share. The kernels' half is kernels/reblock/bricks.h. */
#pragma once

#include "daemon/runtime/call.h"

struct move {
    const struct gc_layout *bricked; /* the input's or the output's */
    bool to_bricks;
    struct view in;
    struct buffer *out;
    const uint64_t *knobs;
};

struct reblock_variant {
    struct variant variant;
    void (*move)(struct run *run, struct move move);
    bool takes_column_major; /* otherwise it is given a row-major copy */
};
extern const struct reblock_variant reblock_turned, reblock_slabs, reblock_rows, reblock_plain;

struct work {
    struct program program;
    struct bricks bricks;
    uint64_t unit_bytes, units; /* of the bricks, padding included */
};

struct work reblock_begin(struct move move, const struct kernel_source *source,
                          uint64_t widest_bytes);

#define REBLOCK_ARGS(move, work, step)                                                             \
    .in = (move).in.buffer, .out = (move).out, .b = (work).bricks, STEP_ARGS(step)
