#include "proto/layout.h"

#include <inttypes.h>
#include <stdio.h>

static int check_bricks(const struct gc_layout *layout, struct gc_error *err)
{
    if (layout->column_major)
        return gc_fail(err, GC_ERR_INVALID, "bricks must be in C order, not F");
    if (layout->ndim < 6)
        return gc_fail(err, GC_ERR_INVALID,
                       "with a grid, the shape must end with 3 brick counts and the block, but "
                       "it is %s",
                       gc_shape_text(layout).text);
    const uint64_t *counts = layout->shape + layout->ndim - 6, *block = counts + 3;
    for (int axis = 0; axis < 3; axis++)
        if (block[axis] == 0 || counts[axis] != ceil_div(layout->grid[axis], block[axis]))
            return gc_fail(err, GC_ERR_INVALID,
                           "a grid of %" PRIu64 " along %c does not make %" PRIu64
                           " bricks of %" PRIu64,
                           layout->grid[axis], "xyz"[axis], counts[axis], block[axis]);
    return 0;
}

int gc_layout_check(const struct gc_layout *layout, struct gc_error *err)
{
    /* Empty axes are left out, so that the product of any other axes is in range too. */
    uint64_t count = 1;
    for (int axis = 0; axis < layout->ndim; axis++)
        if (__builtin_mul_overflow(count, max_u64(layout->shape[axis], 1), &count) ||
            count > GC_MAX_ELEMENTS)
            return gc_fail(err, GC_ERR_TOO_LARGE, "shape %s has more than 2^48 elements",
                           gc_shape_text(layout).text);
    return layout->bricks ? check_bricks(layout, err) : 0;
}

uint64_t gc_layout_count(const struct gc_layout *layout)
{
    uint64_t count = 1;
    for (int axis = 0; axis < layout->ndim; axis++)
        count *= layout->shape[axis];
    return count;
}

uint64_t gc_layout_bytes(const struct gc_layout *layout)
{
    return gc_layout_count(layout) * gc_dtype_size(layout->dtype);
}

struct gc_layout gc_layout_logical(const struct gc_layout *layout)
{
    struct gc_layout logical = *layout;
    logical.column_major = logical.bricks = false;
    if (layout->bricks) {
        logical.ndim -= 3;
        for (int axis = 0; axis < 3; axis++)
            logical.shape[logical.ndim - 3 + axis] = layout->grid[axis];
    }
    return logical;
}

struct gc_layout gc_layout_bricked(const struct gc_layout *logical, const uint64_t block[3])
{
    struct gc_layout bricked = *logical;
    bricked.ndim += 3;
    bricked.bricks = true;
    for (int axis = 0; axis < 3; axis++) {
        const int at = logical->ndim - 3 + axis;
        bricked.grid[axis] = logical->shape[at];
        bricked.shape[at] = ceil_div(logical->shape[at], block[axis]);
        bricked.shape[at + 3] = block[axis];
    }
    return bricked;
}

struct gc_text gc_shape_text(const struct gc_layout *layout)
{
    struct gc_text out = {"["};
    for (int axis = 0; axis < layout->ndim; axis++)
        gc_append(out.text, sizeof out.text, "%s%" PRIu64, axis ? ", " : "", layout->shape[axis]);
    gc_append(out.text, sizeof out.text, "]");
    return out;
}

struct gc_text gc_size_text(uint64_t size_bytes)
{
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double value = (double)size_bytes;
    int unit = 0;
    for (; value >= 1024; unit++)
        value /= 1024;
    struct gc_text out;
    snprintf(out.text, sizeof out.text, "%.4g %s", value, units[unit]);
    return out;
}
