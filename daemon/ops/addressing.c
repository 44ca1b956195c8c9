#include "daemon/ops/addressing.h"

#include <stdio.h>

struct divisor divisor_of(uint64_t value)
{
    value = max_u64(value, 1);
    return (struct divisor){value, UINT64_MAX / value};
}

struct index_map index_map_of(int ndim, const uint64_t *shape, struct program *program)
{
    struct index_map map = {0};
    uint64_t stride = 1;
    for (int axis = ndim - 1; axis >= 0; stride *= shape[axis--])
        map.axes[axis] = (struct axis_map){divisor_of(shape[axis]), stride};
    program_define(program, "MAP_AXES", ndim);
    return map;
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
