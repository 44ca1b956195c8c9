/* Bytes with no header, which the command line describes. */
#include "client/gcctl/formats/reader.h"

static int describe(const struct source *source, struct gc_layout *layout, struct gc_error *err)
{
    const struct read_options *options = source->options;
    if (options->dtype < 0)
        return gc_fail(err, GC_ERR_INVALID, "raw bytes need --dtype as well as --shape");
    if (options->offset_bytes > source->size)
        return gc_fail(err, GC_ERR_INVALID, "--offset is past its %zu bytes", source->size);
    *layout = options->raw;
    layout->dtype = options->dtype;
    return gc_layout_check(layout, err);
}

bool raw_fits(const struct source *source)
{
    struct gc_layout layout;
    struct gc_error ignored;
    if (!source->options->raw.ndim || describe(source, &layout, &ignored) < 0)
        return false;
    const uint64_t offset = source->options->offset_bytes, end = offset + gc_layout_bytes(&layout);
    /* A record in Fortran's unformatted files ends with the same length that it begins with. */
    return source->size == end ||
           (source->size == end + offset && !memcmp(source->bytes, source->bytes + end, offset));
}

READER(raw_read)
{
    const uint64_t offset = source->options->offset_bytes;
    out->is_raw = true;
    if (describe(source, &out->layout, err) < 0)
        return err->code;
    return file_array_view(out, source->bytes + offset,
                           raw_fits(source) ? gc_layout_bytes(&out->layout) : source->size - offset,
                           source->options->big_endian, err);
}

WRITER(raw_write)
{
    fwrite(array->data, 1, gc_layout_bytes(&array->layout), file);
}
