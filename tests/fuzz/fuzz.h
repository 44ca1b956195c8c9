/* What the libFuzzer targets share. */
#pragma once

#include "client/gcctl/formats/reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Reads every byte that an array claims to have. */
static inline void touch(const struct gc_layout *layout, const void *data)
{
    volatile char sink;
    for (uint64_t i = 0; i < gc_layout_bytes(layout); i++)
        sink = ((const char *)data)[i];
    (void)sink;
}

/* Reads the input as `source` describes it, if gcctl would give it to that reader. */
static inline void try_reader(__typeof__(npy_read) *reader, struct source source,
                              const uint8_t *data, size_t size)
{
    /* A reader may change its input, and ASan should see any step past the end. */
    AUTO_FREE char *bytes = malloc(size + !size);
    if (!bytes)
        abort();
    const struct read_options plain = {.dtype = -1};
    source.bytes = memcpy(bytes, data, size);
    source.size = size;
    source.options = source.options ? source.options : &plain;
    struct file_array array = {0};
    struct gc_error err;
    if (format_of(&source)->read == reader && reader(&source, &array, &err) == 0)
        touch(&array.layout, array.data);
    file_array_fini(&array);
}
