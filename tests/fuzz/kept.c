#include "daemon/store/kept.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct kept_file file;
    struct gc_error err;
    if (kept_parse((struct iovec){(void *)data, size}, &file, &err) == 0)
        touch(&file.layout, file.data);
    return 0;
}
