#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    try_reader(vecs_read, (struct source){.file_name = ".fvecs"}, data, size);
    try_reader(vecs_read, (struct source){.file_name = ".bvecs"}, data, size);
    try_reader(bin_read, (struct source){.file_name = ".fbin"}, data, size);
    const struct read_options raw = {GC_INT16, .raw = {.ndim = 2, {2, 3}}, .offset_bytes = 4,
                                     .big_endian = true};
    try_reader(raw_read, (struct source){.file_name = "", .options = &raw}, data, size);
    return 0;
}
