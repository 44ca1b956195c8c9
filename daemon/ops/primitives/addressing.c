#include "daemon/ops/primitives/addressing.h"

_Static_assert(MAX_AXES == GC_MAX_DIMS, "an index map has room for every axis");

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
    program_define(program, OPTION_MAP_AXES, ndim);
    return map;
}

void define_dtype(struct program *program, struct build_option option, enum gc_dtype dtype)
{
    static const char *const tags[GC_DTYPE_COUNT] = {
        [GC_BOOL] = "b8",    [GC_INT8] = "i8",     [GC_INT16] = "i16",   [GC_INT32] = "i32",
        [GC_INT64] = "i64",  [GC_UINT8] = "u8",    [GC_UINT16] = "u16",  [GC_UINT32] = "u32",
        [GC_UINT64] = "u64", [GC_FLOAT16] = "f16", [GC_FLOAT32] = "f32", [GC_FLOAT64] = "f64"};
    program_define_text(program, option, tags[dtype]);
}

enum gc_dtype real_type_for(enum gc_dtype dtype)
{
    return dtype == GC_FLOAT32 || gc_dtype_size(dtype) <= 2 ? GC_FLOAT32 : GC_FLOAT64;
}
