#include "daemon/store/kept_file.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE struct kept_file *file = NULL;
    struct gc_error err;
    if (kept_file_parse((struct iovec){(void *)data, size}, &file, &err) < 0)
        return 0;
    const uint64_t size_bytes = gc_layout_bytes(&file->layout);
    AUTO_FREE void *copy = malloc(max_u64(size_bytes, 1));
    if (!copy || kept_file_read(file, 0, size_bytes, copy, &err) < 0 ||
        memcmp(copy, file->data, size_bytes) != 0)
        abort();
    return 0;
}
