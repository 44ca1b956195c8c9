/* What the host and the kernels of stencil share. */
#pragma once

#include "kernels/primitives/args.h"

/* For unit spacing: the cells 1 to 4 away, and the window as seen from each of its first 4. In a
 * second derivative a central weight is that of the step to its cell from the one before. */
#define STENCIL_WEIGHTS(real)                                                                      \
    real scale[3], central[MAX_RADIUS], edge[MAX_RADIUS][MAX_WINDOW], spare

struct stencil {
    struct stencil_axis {
        uint64_t size, padded, stride, block_stride;
        uint64_t out_stride; /* for turned.cl; to the others, the output lies as the input does */
        uint64_t tile;
        struct divisor tiles;
    } axes[3];
    uint64_t in_step, out_step; /* from one component, or one field, to the next */
    uint64_t first, end;        /* this launch's tiles */
    uint64_t group_tiles;       /* that a group takes */
    /* Raises a flag, which then needs no launch to clear it: no earlier job had this value. */
    uint64_t stamp;
#ifdef ON_DEVICE
    STENCIL_WEIGHTS(REAL);
    float unused[sizeof(REAL) == 4 ? 50 : 2]; /* so that the size does not depend on REAL */
#else
    union {
        struct {
            STENCIL_WEIGHTS(float);
        } f32;
        struct {
            STENCIL_WEIGHTS(double);
        } f64;
    };
    float unused[2];
#endif
};
