#include "daemon/ops/addressing.h"

#include <stdio.h>

struct divisor divisor_of(uint64_t value)
{
    value = max_u64(value, 1);
    return (struct divisor){value, UINT64_MAX / value};
}

struct index_map index_map_of(const struct gc_layout *layout, struct program *program)
{
    uint64_t strides[GC_MAX_DIMS] = {0}, stride = 1;
    for (int i = 0; i < layout->ndim; i++) {
        const int axis = layout->column_major ? i : layout->ndim - 1 - i;
        strides[axis] = stride;
        stride *= layout->shape[axis];
    }

    const struct gc_layout logical = gc_layout_logical(layout);
    struct index_map map = {0};
    for (int i = 0; i < logical.ndim; i++) {
        const int axis = logical.ndim - 1 - i;
        const bool cut = layout->bricks && i < 3;
        map.axes[i] = (struct axis_map){
            .size = divisor_of(logical.shape[axis]),
            .block = divisor_of(cut ? layout->shape[axis + 3] : 1),
            .block_stride = strides[axis],
            .stride = strides[cut ? axis + 3 : axis],
        };
    }
    program_define(program, "MAP_AXES", logical.ndim);
    program_define(program, "MAP_BRICKS", layout->bricks);
    return map;
}

struct index_map index_map_reversing(int ndim, const uint64_t *shape, struct program *program)
{
    struct gc_layout reversed = {.ndim = ndim, .column_major = true};
    for (int axis = 0; axis < ndim; axis++)
        reversed.shape[axis] = shape[ndim - 1 - axis];
    return index_map_of(&reversed, program);
}

void define_dtype(struct program *program, const char *name, enum gc_dtype dtype)
{
    char tag[8];
    snprintf(tag, sizeof tag, "%c%zu", gc_dtype_kind(dtype), 8 * gc_dtype_size(dtype));
    program_define_text(program, name, tag);
}

void define_for_axis(struct program *program, const char *name, int axis, uint64_t value)
{
    char numbered[16];
    snprintf(numbered, sizeof numbered, "%s_%d", name, axis);
    program_define(program, numbered, value);
}

enum gc_dtype real_type_for(enum gc_dtype dtype)
{
    return dtype == GC_FLOAT32 || gc_dtype_size(dtype) <= 2 ? GC_FLOAT32 : GC_FLOAT64;
}
