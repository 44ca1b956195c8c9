#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const enum gc_dtype dtypes[] = {GC_FLOAT32, GC_UINT8};
    for (size_t i = 0; i < COUNT_OF(dtypes); i++) {
        AUTO_FREE char *bytes = copy_of(data, size);
        struct file_array array = {0};
        struct gc_error err;
        finish_reading(vecs_parse(bytes, size, dtypes[i], &array, &err), &array);
    }
    return 0;
}
