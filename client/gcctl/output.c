#include "client/gcctl/output.h"

#include <string.h>

static void number_of(const gc_value *value, struct output *out)
{
    const enum gc_type type = gc_type_of(value);
    const bool is_huge = gc_uint(value) > INT64_MAX;
    out->layout.dtype = type == GC_REAL      ? GC_FLOAT64
                        : type == GC_BOOLEAN ? GC_BOOL
                        : is_huge            ? GC_UINT64
                                             : GC_INT64;
    out->data = &out->scalar;
    gc_dtype_write(out->layout.dtype, &out->scalar, 0,
                   type == GC_REAL ? gc_real(value)
                   : is_huge       ? (long double)gc_uint(value)
                                   : (long double)gc_int(value));
}

bool output_of(const gc_value *value, struct output *out)
{
    *out = (struct output){.data = gc_bytes(gc_get(value, "data"))};
    const enum gc_type type = gc_type_of(value);
    if (type == GC_BOOLEAN || type == GC_INTEGER || type == GC_REAL) {
        number_of(value, out);
        return true;
    }
    const char *dtype = gc_text(gc_get(value, "dtype"));
    const gc_value *shape = gc_get(value, "shape"), *grid = gc_get(value, "grid");
    struct gc_layout *layout = &out->layout;
    while (dtype && gc_dtype_names[layout->dtype] &&
           strcmp(gc_dtype_names[layout->dtype], dtype) != 0)
        layout->dtype++;
    if (!dtype || layout->dtype == GC_DTYPE_COUNT || gc_length(shape) > GC_MAX_DIMS)
        return false;
    for (; (size_t)layout->ndim < gc_length(shape); layout->ndim++)
        layout->shape[layout->ndim] = gc_uint(gc_at(shape, (size_t)layout->ndim));
    layout->bricks = grid != NULL;
    for (size_t axis = 0; axis < 3; axis++)
        layout->grid[axis] = gc_uint(gc_at(grid, axis));
    return true;
}
