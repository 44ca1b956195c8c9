/* How an array's elements lie in memory. */
#pragma once

#include "proto/dtype.h"
#include "proto/error.h"

#include <stdbool.h>

#define GC_MAX_DIMS 16
#define GC_MAX_ELEMENTS (UINT64_C(1) << 48)

struct gc_layout {
    enum gc_dtype dtype;
    int ndim;
    uint64_t shape[GC_MAX_DIMS]; /* as stored */
    bool column_major;
    bool bricks;      /* shape ends with three counts of bricks, then the block */
    uint64_t grid[3]; /* the logical size of the last three axes, for bricks */
};

/* Everything below trusts a layout that has passed this. */
int gc_layout_check(const struct gc_layout *layout, struct gc_error *err);

uint64_t gc_layout_count(const struct gc_layout *layout);
uint64_t gc_layout_bytes(const struct gc_layout *layout);

/* The row-major array that the stored one stands for. */
struct gc_layout gc_layout_logical(const struct gc_layout *layout);

/* `logical`, of three axes or more, cut into bricks. The result still needs gc_layout_check. */
struct gc_layout gc_layout_bricked(const struct gc_layout *logical, const uint64_t block[3]);

/* Text for messages, such as "[3, 4]" and "1.5 GiB". It lasts to the end of the expression. */
struct gc_text {
    char text[GC_MAX_DIMS * 22 + 3];
};
struct gc_text gc_shape_text(const struct gc_layout *layout);
struct gc_text gc_size_text(uint64_t size_bytes);
