#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct read_options options[] = {
        {.dtype = -1},
        {.dtype = GC_INT16, .columns = "1:,x", .skip_rows = 1},
        {.dtype = GC_FLOAT16, .columns = "2,0", .delimiter = ';', .decimal = ','},
    };
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        struct file_array array = {0};
        struct gc_error err;
        finish_reading(text_parse((const char *)data, size, &options[i], &array, &err), &array);
    }
    return 0;
}
