/* The length of a header, the header in JSON, then the tensors that it describes. */
#include "client/gcctl/formats/choice.h"
#include "client/gcctl/formats/reader.h"

#include <jansson.h>

#define LENGTH_BYTES sizeof(uint64_t)
#define MAX_HEADER_BYTES 100000000 /* the format's own limit */

static const char *const type_names[GC_DTYPE_COUNT] = {
    "BOOL", "I8", "I16", "I32", "I64", "U8", "U16", "U32", "U64", "F16", "F32", "F64",
};

/* A bfloat16 is the upper half of a float32. */
static int widen(struct file_array *array, struct gc_error *err)
{
    const uint64_t count = gc_layout_count(&array->layout);
    uint16_t *halves = calloc(max_u64(2 * count, 1), sizeof *halves);
    if (!halves)
        return gc_fail_memory(err);
    for (uint64_t i = 0; i < count; i++)
        memcpy(&halves[2 * i + 1], array->data + i * sizeof *halves, sizeof *halves);
    file_array_adopt(array, halves);
    array->layout.dtype = GC_FLOAT32;
    return 0;
}

struct tensor {
    const char *type;
    json_t *shape;
    json_int_t begin, end;
};

static int read_tensor(const struct tensor *tensor, char *data, struct file_array *out,
                       struct gc_error *err)
{
    struct gc_layout *layout = &out->layout;
    const bool is_bfloat = strcmp(tensor->type, "BF16") == 0;
    while (layout->dtype < GC_DTYPE_COUNT &&
           strcmp(type_names[layout->dtype], is_bfloat ? "F16" : tensor->type) != 0)
        layout->dtype++;
    if (layout->dtype == GC_DTYPE_COUNT)
        return gc_fail(err, GC_ERR_INVALID,
                       "its dtype, '%.20s', is not supported; save it as float16 or float32",
                       tensor->type);
    if (json_array_size(tensor->shape) > GC_MAX_DIMS)
        return gc_fail(err, GC_ERR_INVALID, "it has more than %d axes", GC_MAX_DIMS);
    for (const json_t *size; (size = json_array_get(tensor->shape, (size_t)layout->ndim));) {
        if (!json_is_integer(size) || json_integer_value(size) < 0)
            return gc_fail(err, GC_ERR_INVALID, "the shape in its header is damaged");
        layout->shape[layout->ndim++] = (uint64_t)json_integer_value(size);
    }
    const size_t size = (size_t)(tensor->end - tensor->begin);
    if (file_array_view(out, data + tensor->begin, size, false, err) < 0)
        return err->code;
    return is_bfloat ? widen(out, err) : 0;
}

READER(safetensors_read)
{
    const uint64_t header_bytes = (uint64_t)gc_dtype_read(GC_UINT64, source->bytes, 0);
    if (header_bytes > source->size - LENGTH_BYTES)
        return gc_fail(err, GC_ERR_INVALID, "it ends inside its header");
    if (header_bytes > MAX_HEADER_BYTES)
        return gc_fail(err, GC_ERR_INVALID, "its header is past the format's limit of 100 MB");
    json_error_t problem;
    json_auto_t *header =
        json_loadb(source->bytes + LENGTH_BYTES, header_bytes, JSON_REJECT_DUPLICATES, &problem);
    if (!header)
        return gc_fail(err, GC_ERR_INVALID, "its header is damaged: %s", problem.text);
    json_object_del(header, "__metadata__");

    const uint64_t data_bytes = source->size - LENGTH_BYTES - header_bytes;
    uint64_t used_bytes = 0;
    struct choice choice = {source->wanted};
    struct tensor each, chosen = {""};
    for (void *at = json_object_iter(header); at; at = json_object_iter_next(header, at)) {
        const char *name = json_object_iter_key(at);
        if (json_unpack(json_object_iter_value(at), "{s:s, s:o, s:[II!]}", "dtype", &each.type,
                        "shape", &each.shape, "data_offsets", &each.begin, &each.end) < 0 ||
            !json_is_array(each.shape) || each.begin < 0 || each.end < each.begin)
            return gc_fail(err, GC_ERR_INVALID, "its header is damaged at '%.100s'", name);
        if ((uint64_t)each.end > data_bytes)
            return gc_fail(err, GC_ERR_INVALID, "it was cut short, inside '%.100s'", name);
        used_bytes += (uint64_t)(each.end - each.begin);
        if (choice_offer(&choice, name))
            chosen = each;
    }
    if (used_bytes != data_bytes)
        return gc_fail(err, GC_ERR_INVALID,
                       "its data has %" PRIu64 " bytes, but its header accounts for %" PRIu64,
                       data_bytes, used_bytes);
    if (choice_end(&choice, err) < 0)
        return err->code;
    return read_tensor(&chosen, source->bytes + LENGTH_BYTES + header_bytes, out, err);
}
