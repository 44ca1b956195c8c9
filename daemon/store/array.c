#include "daemon/store/array.h"

struct array *array_new(const struct gc_layout *layout, struct buffer *buffer)
{
    struct array *array = malloc(sizeof *array);
    if (array)
        *array = (struct array){.refs = 1, .layout = *layout, .buffer = buffer_ref(buffer)};
    return array;
}

struct array *array_ref(struct array *array)
{
    array->refs++;
    return array;
}

void array_unref(struct array *array)
{
    if (!array || --array->refs)
        return;
    buffer_unref(array->buffer);
    free(array);
}

struct device *array_device(const struct array *array)
{
    return buffer_device(array->buffer);
}
