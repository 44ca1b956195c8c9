/* A stencil as its kernels see it. Their half is kernels/stencil/stencil.h. */
#pragma once

#include "daemon/ops/primitives/addressing.h"
#include "daemon/ops/primitives/range.h"
#include "daemon/runtime/call.h"

/* Axes that are stored with a length of 1 come first here, so that a 2D grid has long rows. */
struct stencil_work {
    const struct call *call;
    struct program program;
    struct stencil arg;
    uint64_t block[3];
    struct buffer *in;
    struct buffer *not_finite; /* gets the stamp if any answer is not finite */
    struct range safe;         /* of input values: above it a step may overflow, below it flush */
    uint64_t fields, inputs, outputs, radius, real_bytes;
    uint64_t vector; /* the cells that a work-item takes at once */
    bool in_bricks;
    enum gc_boundary boundary[3];
    bool uses[3][3]; /* whether a component is differentiated along an axis */
};

/* All but the tile and the vector's width, which are the variant's to choose. An input in F order
 * is copied to row-major order, unless the kernel takes it as it lies. */
struct stencil_work stencil_describe(struct run *run, const struct call *call,
                                     const struct kernel_source *source, bool as_it_lies);

struct stencil_variant {
    struct variant variant;
    void (*run)(struct run *run, const struct call *call);
};
extern const struct stencil_variant stencil_turned, stencil_pencil, stencil_brick, stencil_rows,
    stencil_plain;

struct derivative {
    int axis, degree;
    int64_t order;
    double spacing;
    enum gc_boundary boundary;
};

/* Accepts it along an axis of that size, in that float type. `name` is the operator's. */
int derivative_check(const struct derivative *d, uint64_t size, enum gc_dtype real,
                     const char *name, struct gc_error *err);

/* The cell that stands for a place, which may be off an axis of over one cell; or -1 for none. */
int64_t derivative_place(enum gc_boundary boundary, int64_t place, int64_t size);

/* The weight of cell j, of `count` at unit spacing, in the derivative at cell `at`: that derivative
 * of the polynomial which is 1 at j and 0 at the others. */
double stencil_weight(uint64_t degree, uint64_t count, uint64_t at, uint64_t j);
