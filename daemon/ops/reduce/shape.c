#include "daemon/ops/reduce/shape.h"

#define WIDEST_LOAD 16        /* in elements */
#define LEAST_SLICE_BYTES 256 /* so that the slices' summaries take less room than the input */

/* What padding_at needs: that no load straddles two bricks, and that 32 bits count enough. */
static bool loads_fit_bricks(const struct gc_layout *bricks)
{
    const uint64_t *block = bricks->shape + bricks->ndim - 3,
                   cells = block[0] * block[1] * block[2];
    return cells % WIDEST_LOAD == 0 && cells <= INT32_MAX &&
           gc_layout_count(bricks) / cells <= UINT32_MAX;
}

static struct reduce_shape shape_along(const struct gc_layout *stored, int axis)
{
    const struct gc_layout logical = gc_layout_logical(stored);
    struct reduce_shape shape = {1, logical.shape[axis], 1};
    for (int other = 0; other < logical.ndim; other++)
        if (other != axis)
            *((other < axis) != stored->column_major ? &shape.outer : &shape.inner) *=
                logical.shape[other];
    return shape;
}

/* A long one, at either end if that can be had; or -1. */
static int axis_to_slice(const struct gc_layout *layout)
{
    const int last = layout->ndim - 1;
    const uint64_t least =
        max_u64(SHORTEST_SLICE, LEAST_SLICE_BYTES / gc_dtype_size(layout->dtype));
    int axis = layout->shape[0] > layout->shape[last] ? 0 : last;
    for (int other = 1; other < last && layout->shape[axis] < least; other++)
        axis = other;
    return layout->shape[axis] < least ? -1 : axis;
}

/* Order only matters to an index, so for the rest any layout is just a run of values. */
static struct reduce_shape shape_whole(const struct gc_layout *stored, bool has_index)
{
    const struct gc_layout logical = gc_layout_logical(stored);
    struct reduce_shape shape = {1, gc_layout_count(&logical), 1};
    const int axis = stored->column_major && has_index ? axis_to_slice(stored) : -1;
    if (axis >= 0) {
        shape = shape_along(stored, axis);
        shape.maps_places = true;
        return shape;
    }
    const bool is_padded = gc_layout_count(stored) != shape.length;
    shape.skips_padding = is_padded && !has_index && loads_fit_bricks(stored);
    shape.copies_input = (is_padded && !shape.skips_padding) ||
                         ((stored->bricks || stored->column_major) && has_index);
    if (shape.skips_padding)
        shape.length = gc_layout_count(stored);
    return shape;
}

struct reduce_shape reduce_shape_of(const struct gc_reduce_args *args)
{
    const struct gc_layout *stored = &args->input.layout;
    if (args->axis == GC_UNSET)
        return shape_whole(stored, args->ops & WHERE_OPS);
    const int ndim = gc_layout_logical(stored).ndim;
    struct reduce_shape shape = shape_along(stored, (int)(args->axis + ndim) % ndim);
    shape.copies_input = stored->bricks;
    shape.maps_output = stored->column_major && ndim > 2;
    return shape;
}
