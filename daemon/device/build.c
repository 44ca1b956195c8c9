/* From a program's source to the driver's binary, by way of the cache folder. */
#include "daemon/cache.h"
#include "daemon/device/driver.h"
#include "daemon/disk.h"
#include "daemon/log.h"

#include <string.h>

static int fail_build(const struct device *device, cl_program built, cl_int status,
                      struct gc_error *err)
{
    size_t size = 0;
    cl_device_id id = device->driver_state->id;
    clGetProgramBuildInfo(built, id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    AUTO_FREE char *log = calloc(size + 1, 1);
    if (log)
        clGetProgramBuildInfo(built, id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    driver_fail_build("clBuildProgram", status, err);
    gc_append(err->message, sizeof err->message, ": %s", log ? log : "");
    return err->code;
}

static struct iovec binary_of(cl_program built)
{
    size_t size = 0;
    clGetProgramInfo(built, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL);
    AUTO_FREE void *binary = size ? calloc(size + 1, 1) : NULL;
    if (!binary || clGetProgramInfo(built, CL_PROGRAM_BINARIES, sizeof binary, (void *)&binary,
                                    NULL) != CL_SUCCESS)
        return (struct iovec){0};
    return (struct iovec){MOVE(binary), size};
}

static cl_program from_binary(const struct driver *driver, struct iovec binary, cl_int *status)
{
    const unsigned char *bytes = binary.iov_base;
    return clCreateProgramWithBinary(driver->context, 1, &driver->id, &binary.iov_len, &bytes, NULL,
                                     status);
}

/* Takes charge of `made`, and hands it back once it is built. */
static cl_program build(const struct device *device, cl_program made, const char *options,
                        struct gc_error *err)
{
    const cl_int status = clBuildProgram(made, 1, &device->driver_state->id, options, NULL, NULL);
    if (status == CL_SUCCESS)
        return made;
    fail_build(device, made, status, err);
    clReleaseProgram(made);
    return NULL;
}

/* NVIDIA's driver (580) compiles OpenCL C for sm_90 whatever it is asked, and so refuses wgmma. But
 * its binaries are PTX text, and it loads any that the card can run. So those instructions come
 * through as comments (kernels/primitives/wgmma.h), which are opened here under the target that has
 * them. This can go when `-cl-nv-arch sm_90a` builds them. */
static cl_program rebuild_for_sm_90a(const struct device *device, cl_program built,
                                     const char *options, struct gc_error *err)
{
    static const char target[] = ".target sm_90", comment[] = "//sm_90a";
    AUTO_FREE char *ptx = binary_of(built).iov_base;
    clReleaseProgram(built);
    char *found = ptx ? strstr(ptx, target) : NULL;
    if (!found) {
        gc_error_set(err, GC_ERR_UNSUPPORTED, "clBuildProgram gave no PTX for sm_90");
        return NULL;
    }
    for (char *at = found; (at = strstr(at, comment));)
        memset(at, ' ', strlen(comment));
    const char *rest = found + strlen(target);
    char *text;
    const int length = asprintf(&text, "%.*sa%s", (int)(rest - ptx), ptx, rest);
    if (length < 0) {
        (void)gc_fail_memory(err);
        return NULL;
    }
    cl_int status;
    cl_program made = from_binary(device->driver_state, (struct iovec){text, length + 1}, &status);
    free(text);
    if (!made)
        driver_fail_build("clCreateProgramWithBinary", status, err);
    return made ? build(device, made, options, err) : NULL;
}

static cl_program compile(const struct device *device, const struct program *program,
                          const char *options, struct gc_error *err)
{
    cl_int status;
    AUTO_FREE char *whole = NULL;
    if (program->generated &&
        asprintf(&whole, "%s%s", program->generated, program->source->text) < 0) {
        whole = NULL;
        (void)gc_fail_memory(err);
        return NULL;
    }
    const char *text = whole ? whole : program->source->text;
    cl_program built =
        clCreateProgramWithSource(device->driver_state->context, 1, &text, NULL, &status);
    if (!built) {
        driver_fail("clCreateProgramWithSource", status, err);
        return NULL;
    }
    built = build(device, built, options, err);
    return built && program->for_sm_90a ? rebuild_for_sm_90a(device, built, options, err) : built;
}

/* An entry with no bytes stands for a binary that the driver keeps, and finds by its source. */
static cl_program load(const struct device *device, const struct config *config, uint64_t key,
                       const struct program *program, const char *options)
{
    struct gc_error ignored;
    const struct iovec binary = cache_load(config, key);
    AUTO_FREE void *bytes = binary.iov_base;
    if (!bytes)
        return NULL;
    if (binary.iov_len == 0)
        return compile(device, program, options, &ignored);
    cl_program made = from_binary(device->driver_state, binary, NULL);
    return made ? build(device, made, options, &ignored) : NULL;
}

static void store(const struct device *device, const struct config *config, uint64_t key,
                  cl_program built)
{
    if (device->driver_state->keeps_binaries) {
        cache_store(config, key, (struct iovec){"", 0});
        return;
    }
    const struct iovec binary = binary_of(built);
    if (binary.iov_base)
        cache_store(config, key, binary);
    free(binary.iov_base);
}

int program_build(const struct device *device, const struct config *config,
                  const struct program *program, cl_program *out, struct gc_error *err)
{
    struct driver *driver = device->driver_state;
    char options[sizeof(struct options_text) + 128];
    snprintf(
        options, sizeof options, "-w %s -DON_DEVICE -DPTX=%u -DFP64=%d -DGPU=%d -DFLUSHES=%d%s",
        program->newest_language ? driver->newest_language : "", device->ptx_level,
        device->has_fp64, device->is_gpu, device->flushes_denormals, program_options(program).text);
    /* A key is only a checksum, and a client could choose two expressions that share one. */
    const bool on_disk = !program->generated && config->cache_programs && config->cache_dir[0];
    const uint64_t key =
        checksum_text(checksum_text(device->identity, program->source->text), options);
    if (on_disk && (*out = load(device, config, key, program, options))) {
        driver->programs_loaded++;
        return 0;
    }
    log_debug("%s: compiling %s %s", device->id, program->source->name, options);
    if (!(*out = compile(device, program, options, err)))
        return err->code;
    driver->programs_compiled++;
    if (on_disk)
        store(device, config, key, *out);
    return 0;
}
