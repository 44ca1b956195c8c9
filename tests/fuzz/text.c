#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct read_options options[] = {
        {.dtype = -1},
        {.dtype = GC_INT16, .columns = "1:,x", .skip_rows = 1},
        {.dtype = GC_FLOAT16, .columns = "2,0", .delimiter = ';', .decimal = ','},
        {.dtype = -1, .header = ANSWER_YES, .comments = ANSWER_NO, .missing = {"?", "-9"}},
    };
    for (size_t i = 0; i < COUNT_OF(options); i++)
        try_reader(text_read, (struct source){.file_name = "", .options = &options[i]}, data, size);
    return 0;
}
