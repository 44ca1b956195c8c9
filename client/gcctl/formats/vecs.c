#include "client/gcctl/formats/formats.h"

#include <string.h>

#define LENGTH_BYTES 4

int vecs_parse(char *bytes, size_t size, enum gc_dtype dtype, struct file_array *out,
               struct gc_error *err)
{
    const int32_t length = size < LENGTH_BYTES ? 0 : (int32_t)gc_dtype_read(GC_INT32, bytes, 0);
    if (length <= 0)
        return gc_fail(err, GC_ERR_INVALID, "it does not begin with the length of a vector");
    const size_t row_bytes = (size_t)length * gc_dtype_size(dtype);
    size_t rows = 0;
    for (size_t at = 0; at < size; at += LENGTH_BYTES + row_bytes, rows++) {
        if (size - at < LENGTH_BYTES + row_bytes)
            return gc_fail(err, GC_ERR_INVALID, "it ends inside vector %zu, of %d values", rows,
                           length);
        const int32_t found = (int32_t)gc_dtype_read(GC_INT32, bytes + at, 0);
        if (found != length)
            return gc_fail(err, GC_ERR_INVALID, "vector %zu has %d values, but the first has %d",
                           rows, found, length);
        memmove(bytes + rows * row_bytes, bytes + at + LENGTH_BYTES, row_bytes);
    }
    out->layout = (struct gc_layout){dtype, 2, {rows, (uint64_t)length}};
    out->data = bytes;
    return 0;
}
