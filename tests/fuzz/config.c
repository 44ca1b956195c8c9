#include "daemon/config.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct config config;
    struct gc_error err;
    FILE *file = fmemopen((void *)data, size, "r");
    config_init(&config);
    if (file) {
        config_read(&config, file, "fuzz.yaml", &err);
        fclose(file);
    }
    return 0;
}
