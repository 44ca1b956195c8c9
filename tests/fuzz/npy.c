#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *bytes = copy_of(data, size);
    struct file_array array = {0};
    struct gc_error err;
    return npy_recognise(bytes, size) ? finish_reading(npy_parse(bytes, size, &array, &err), &array)
                                      : 0;
}
