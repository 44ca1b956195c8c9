/* NumPy's .npy, versions 1.0 to 3.0: a magic string, then a Python dict as text, then the data. */
#include "client/gcctl/formats/reader.h"

#include "proto/npy.h"

#include <ctype.h>

#define MAGIC_BYTES 6
#define MAX_HEADER_BYTES 4096

/* What follows `key` and its colon, or "". */
static const char *value_of(const char *header, const char *key)
{
    const char *found = strstr(header, key);
    if (!found)
        return "";
    found += strlen(key);
    found += strspn(found, "'\" ");
    return *found == ':' ? found + 1 + strspn(found + 1, " ") : "";
}

static int parse_dtype(const char *text, struct gc_layout *layout, bool *big_endian,
                       struct gc_error *err)
{
    if (*text != '\'' && *text != '"')
        return gc_fail(err, GC_ERR_INVALID, "%s",
                       *text == '[' ? "it holds records; save one field, or a plain array"
                                    : "its header has no dtype");
    const int length = (int)strcspn(++text, "'\"");
    const bool simple = length == 3 && strchr("<>|=", text[0]);
    const int dtype = simple ? gc_dtype_find(text[1], (size_t)(text[2] - '0')) : -1;
    if (dtype < 0)
        return gc_fail(
            err, GC_ERR_INVALID,
            "its dtype, '%.*s', is %snot supported; use bool, an integer, or float16, 32 "
            "or 64",
            length < 20 ? length : 20, text,
            length > 1 && text[1] == 'c' ? "complex, which is " : "");
    layout->dtype = dtype;
    *big_endian = text[0] == '>';
    return 0;
}

static int parse_shape(const char *text, struct gc_layout *layout, struct gc_error *err)
{
    if (*text++ != '(')
        return gc_fail(err, GC_ERR_INVALID, "its header has no shape");
    for (char *end; *(text += strspn(text, " ,L")) != ')'; text = end) {
        if (!isdigit((unsigned char)*text))
            return gc_fail(err, GC_ERR_INVALID, "the shape in its header is damaged");
        if (layout->ndim == GC_MAX_DIMS)
            return gc_fail(err, GC_ERR_INVALID, "it has more than %d axes", GC_MAX_DIMS);
        layout->shape[layout->ndim++] = strtoull(text, &end, 10);
    }
    return gc_layout_check(layout, err);
}

READER(npy_read)
{
    char *bytes = source->bytes;
    const size_t size = source->size;
    if (size < MAGIC_BYTES + 6)
        return gc_fail(err, GC_ERR_INVALID, "it ends inside its header");
    const int version = (unsigned char)bytes[MAGIC_BYTES];
    if (version < 1 || version > 3)
        return gc_fail(err, GC_ERR_INVALID, "it is .npy version %d; 1 to 3 are supported", version);
    const size_t header_at = MAGIC_BYTES + (version == 1 ? 4 : 6);
    const size_t header_bytes =
        (size_t)gc_dtype_read(version == 1 ? GC_UINT16 : GC_UINT32, bytes + MAGIC_BYTES + 2, 0);
    if (header_bytes > size - header_at)
        return gc_fail(err, GC_ERR_INVALID, "it ends inside its header");
    char header[MAX_HEADER_BYTES + 1] = "";
    memcpy(header, bytes + header_at, min_u64(header_bytes, MAX_HEADER_BYTES));

    bool big_endian = false;
    const char *order = value_of(header, "fortran_order");
    if (parse_dtype(value_of(header, "descr"), &out->layout, &big_endian, err) < 0 ||
        parse_shape(value_of(header, "shape"), &out->layout, err) < 0)
        return err->code;
    out->layout.column_major = strncmp(order, "True", 4) == 0;
    if (!out->layout.column_major && strncmp(order, "False", 5) != 0)
        return gc_fail(err, GC_ERR_INVALID, "its header has no fortran_order");

    const uint64_t needed = gc_layout_bytes(&out->layout), found = size - header_at - header_bytes;
    const size_t magic_bytes = strlen(GC_KEPT_MAGIC);
    const bool is_kept =
        found > needed && (strstr(header, GC_KEPT_COMMENT) ||
                           memcmp(bytes + size - magic_bytes, GC_KEPT_MAGIC, magic_bytes) == 0);
    return file_array_view(out, bytes + header_at + header_bytes, is_kept ? needed : found,
                           big_endian, err);
}

WRITER(npy_write)
{
    const struct gc_npy_header header = gc_npy_header(&array->layout);
    fwrite(header.bytes, 1, header.size, file);
    raw_write(file, format, array);
}
