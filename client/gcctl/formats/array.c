/* An array on its way from or to a file. */
#include "client/gcctl/formats/reader.h"

#include <float.h>
#include <math.h>
#include <stdarg.h>
#include <sys/mman.h>

bool store_value(enum gc_dtype dtype, void *data, uint64_t index, long double value)
{
    const char kind = gc_dtype_kind(dtype);
    if (kind != 'f' && !(value >= -0x1p63L && value < 0x1p64L))
        return false;
    gc_dtype_write(dtype, data, index, value);
    if (dtype >= GC_FLOAT32 && fabsl(value) <= FLT_MAX)
        return true;
    const long double stored = gc_dtype_read(dtype, data, index);
    return kind == 'f' ? !isinf(stored) || isinf(value) : stored == value;
}

void swap_bytes(char *data, uint64_t size_bytes, size_t element_bytes)
{
    for (char *element = data; element < data + size_bytes; element += element_bytes)
        for (char *low = element, *high = element + element_bytes - 1; low < high; low++, high--) {
            const char byte = *low;
            *low = *high;
            *high = byte;
        }
}

int file_array_view(struct file_array *array, char *bytes, size_t size, bool big_endian,
                    struct gc_error *err)
{
    const struct gc_layout *layout = &array->layout;
    if (gc_layout_check(layout, err) < 0)
        return err->code;
    const uint64_t needed = gc_layout_bytes(layout);
    if (size != needed)
        return gc_fail(err, GC_ERR_INVALID,
                       "its data has %zu bytes, but %s %s takes %" PRIu64 ": %s", size,
                       gc_dtype_names[layout->dtype], gc_shape_text(layout).text, needed,
                       size < needed ? "it was cut short" : "something follows the array");
    array->data = bytes;
    if (big_endian)
        swap_bytes(bytes, size, gc_dtype_size(layout->dtype));
    return 0;
}

void file_array_adopt(struct file_array *array, void *data)
{
    if (array->mapped)
        munmap(MOVE(array->mapped), array->mapped_bytes);
    free(array->owned);
    array->owned = array->data = data;
}

void file_array_note(struct file_array *array, const char *format, ...)
{
    char line[256];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    gc_append(array->notes, sizeof array->notes, "%s\n", line);
}

int file_array_convert(struct file_array *array, enum gc_dtype dtype, struct gc_error *err)
{
    if (dtype == array->layout.dtype)
        return 0;
    const uint64_t count = gc_layout_count(&array->layout);
    AUTO_FREE char *data = malloc(max_u64(count, 1) * gc_dtype_size(dtype));
    if (!data)
        return gc_fail_memory(err);
    for (uint64_t i = 0; i < count; i++) {
        const long double value = gc_dtype_read(array->layout.dtype, array->data, i);
        if (!store_value(dtype, data, i, value))
            return gc_fail(err, GC_ERR_INVALID, "value %" PRIu64 " is %s, which %s cannot hold", i,
                           exact_text(array->layout.dtype, value).text, gc_dtype_names[dtype]);
    }
    file_array_adopt(array, MOVE(data));
    array->layout.dtype = dtype;
    return 0;
}

void file_array_fini(struct file_array *array)
{
    for (char **label = array->labels; label && *label; label++)
        free(*label);
    free(array->labels);
    file_array_adopt(array, NULL);
}
