/* From a program's source to the driver's binary, by way of the cache folder. */
#include "daemon/cache.h"
#include "daemon/device/driver.h"
#include "daemon/disk.h"
#include "daemon/log.h"

static int fail_build(const struct device *device, cl_program built, cl_int status,
                      struct gc_error *err)
{
    size_t size = 0;
    cl_device_id id = device->driver_state->id;
    clGetProgramBuildInfo(built, id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    AUTO_FREE char *log = calloc(size + 1, 1);
    if (log)
        clGetProgramBuildInfo(built, id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    driver_fail("clBuildProgram", status, err);
    gc_append(err->message, sizeof err->message, ": %s", log ? log : "");
    return GC_ERR_DEVICE;
}

static cl_program load(const struct device *device, const struct config *config, uint64_t key,
                       const char *options)
{
    const struct driver *driver = device->driver_state;
    const struct iovec binary = cache_load(config, key);
    const unsigned char *bytes = binary.iov_base;
    cl_program built = bytes ? clCreateProgramWithBinary(driver->context, 1, &driver->id,
                                                         &binary.iov_len, &bytes, NULL, NULL)
                             : NULL;
    if (built && clBuildProgram(built, 1, &driver->id, options, NULL, NULL) != CL_SUCCESS)
        clReleaseProgram(MOVE(built));
    free(binary.iov_base);
    return built;
}

int program_build(const struct device *device, const struct config *config,
                  const struct program *program, cl_program *out, uint64_t *unsaved_key,
                  struct gc_error *err)
{
    struct driver *driver = device->driver_state;
    const char *text = program->source->text;
    char options[sizeof program->options + 128];
    snprintf(options, sizeof options, "-w %s -DPTX=%u -DFP64=%d -DGPU=%d%s",
             program->newest_language ? driver->newest_language : "", device->ptx_level,
             device->has_fp64, device->is_gpu, program->options);
    const bool on_disk = config->cache_programs && config->cache_dir[0];
    const uint64_t key = checksum_text(checksum_text(device->identity, text), options) | 1;
    if (on_disk && (*out = load(device, config, key, options))) {
        driver->programs_loaded++;
        return 0;
    }

    cl_int status;
    cl_program built = clCreateProgramWithSource(driver->context, 1, &text, NULL, &status);
    if (!built)
        return driver_fail("clCreateProgramWithSource", status, err);
    log_debug("%s: compiling %s %s", device->id, program->source->name, options);
    status = clBuildProgram(built, 1, &driver->id, options, NULL, NULL);
    if (status != CL_SUCCESS) {
        fail_build(device, built, status, err);
        clReleaseProgram(built);
        return GC_ERR_DEVICE;
    }
    driver->programs_compiled++;
    *unsaved_key = on_disk ? key : 0;
    *out = built;
    return 0;
}

void program_save(const struct config *config, cl_program built, uint64_t key)
{
    size_t size = 0;
    clGetProgramInfo(built, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL);
    AUTO_FREE void *binary = size ? malloc(size) : NULL;
    if (binary && clGetProgramInfo(built, CL_PROGRAM_BINARIES, sizeof binary, (void *)&binary,
                                   NULL) == CL_SUCCESS)
        cache_store(config, key, (struct iovec){binary, size});
}
