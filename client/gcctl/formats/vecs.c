/* The formats of the nearest-neighbour benchmarks, whose extension gives their dtype. */
#include "client/gcctl/formats/reader.h"

#define LENGTH_BYTES sizeof(uint32_t)

READER(vecs_read)
{
    char *bytes = source->bytes;
    const size_t size = source->size;
    const enum gc_dtype dtype = format_named(source->file_name)->dtype;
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

WRITER(vecs_write)
{
    const uint32_t length = (uint32_t)columns_of(&array->layout);
    const size_t row_bytes = length * gc_dtype_size(format->dtype);
    for (uint64_t row = 0; row < rows_of(&array->layout); row++) {
        fwrite(&length, sizeof length, 1, file);
        fwrite(array->data + row * row_bytes, 1, row_bytes, file);
    }
}

READER(bin_read)
{
    uint32_t shape[2];
    if (source->size < sizeof shape)
        return gc_fail(err, GC_ERR_INVALID, "it ends inside its header");
    memcpy(shape, source->bytes, sizeof shape);
    out->layout =
        (struct gc_layout){format_named(source->file_name)->dtype, 2, {shape[0], shape[1]}};
    return file_array_view(out, source->bytes + sizeof shape, source->size - sizeof shape, false,
                           err);
}

WRITER(bin_write)
{
    const uint32_t shape[] = {(uint32_t)rows_of(&array->layout),
                              (uint32_t)columns_of(&array->layout)};
    fwrite(shape, sizeof shape, 1, file);
    raw_write(file, format, array);
}
