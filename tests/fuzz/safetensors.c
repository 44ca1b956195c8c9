#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    try_reader(safetensors_read, (struct source){.file_name = ""}, data, size);
    try_reader(safetensors_read, (struct source){.file_name = "", .wanted = "a"}, data, size);
    return 0;
}
