#include "proto/npy.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

struct gc_npy_header gc_npy_header(const struct gc_layout *layout)
{
    struct gc_npy_header header;
    const size_t size = gc_dtype_size(layout->dtype);
    char text[sizeof header.bytes - 80] = "";
    gc_append(text, sizeof text, "{'descr': '%c%c%zu', 'fortran_order': %s, 'shape': (",
              size == 1 ? '|' : '<', gc_dtype_kind(layout->dtype), size,
              layout->column_major ? "True" : "False");
    for (int axis = 0; axis < layout->ndim; axis++)
        gc_append(text, sizeof text, "%" PRIu64 ", ", layout->shape[axis]);
    gc_append(text, sizeof text, "), }");
    header.size = round_up(GC_NPY_PREFIX_BYTES + strlen(text) + 1, 64);
    const int padded = (int)header.size - GC_NPY_PREFIX_BYTES;
    snprintf(header.bytes, sizeof header.bytes, GC_NPY_MAGIC "%c%c%c%c%-*s\n", 1, 0, padded & 255,
             padded >> 8, padded - 1, text);
    return header;
}
