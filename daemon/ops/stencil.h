/* A stencil as its kernels see it. Their half is kernels/stencil/stencil.h. */
#pragma once

#include "daemon/ops/addressing.h"
#include "daemon/ops/run.h"

#define MAX_RADIUS 4
#define MAX_WINDOW (2 * MAX_RADIUS + 2)
#define WEIGHT_COUNT 48 /* 3 scales, then MAX_RADIUS weights, MAX_RADIUS windows and a spare */

struct stencil_arg {
    struct stencil_axis {
        uint64_t size, padded, stride, block_stride, out_stride;
        uint64_t tile;
        struct divisor tiles;
    } axes[3];
    uint64_t in_step, out_step;
    uint64_t first, end;
    double weights[WEIGHT_COUNT]; /* holds floats instead when the arithmetic is in float32 */
};

/* Axes that are stored with a length of 1 come first here, so that a 2D grid has long rows. */
struct stencil {
    struct program program;
    struct stencil_arg arg;
    uint64_t block[3];
    struct buffer *in;
    uint64_t fields, inputs, outputs, radius, real_bytes;
    bool in_bricks;
    enum gc_boundary boundary[3];
    bool uses[3][3]; /* whether a component is differentiated along an axis */
};

/* All but the tile and the vector's width, which are the variant's to choose. An input in F order
 * is copied to row-major order, unless the kernel takes it as it lies. */
struct stencil stencil_describe(struct run *run, const struct kernel_source *source,
                                bool as_it_lies);

extern const struct variant *const stencil_variants[];
