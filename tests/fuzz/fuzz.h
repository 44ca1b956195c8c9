/* What the libFuzzer targets share. */
#pragma once

#include "client/gcctl/formats/formats.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A reader may change its input, and ASan should see any step past the end. */
static inline char *copy_of(const uint8_t *data, size_t size)
{
    char *copy = malloc(size + !size);
    if (!copy)
        abort();
    return memcpy(copy, data, size);
}

/* Reads every byte that an array claims to have. */
static inline void touch(const struct gc_layout *layout, const void *data)
{
    volatile char sink;
    for (uint64_t i = 0; i < gc_layout_bytes(layout); i++)
        sink = ((const char *)data)[i];
    (void)sink;
}

static inline int finish_reading(int rc, struct file_array *array)
{
    if (rc == 0)
        touch(&array->layout, array->data);
    file_array_fini(array);
    return 0;
}
