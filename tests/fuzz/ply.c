#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct read_options some = {.dtype = -1, .columns = "1:,x"};
    try_reader(ply_read, (struct source){.file_name = ""}, data, size);
    try_reader(ply_read, (struct source){.file_name = "", .options = &some}, data, size);
    return 0;
}
