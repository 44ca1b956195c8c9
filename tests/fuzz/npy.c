#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    try_reader(npy_read, (struct source){.file_name = ""}, data, size);
    return 0;
}
