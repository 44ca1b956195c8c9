#include "daemon/device/driver.h"
#include "daemon/disk.h"
#include "daemon/log.h"

#include <CL/cl_ext.h>
#include <string.h>

#define MAX_PLATFORMS 16
#define INTEL 0x8086
#define DEVICE_UUID 0x106a /* of cl_khr_device_uuid */
#define INSTALL_ADVICE                                                                             \
    "install your GPU's OpenCL driver (nvidia-opencl-icd, mesa-opencl-icd or intel-opencl-icd), "  \
    "or pocl-opencl-icd to run on the CPU"

/* A property that the driver does not give reads as 0 or as empty. */
static uint64_t query_number(cl_device_id id, cl_device_info property)
{
    uint64_t value = 0;
    clGetDeviceInfo(id, property, sizeof value, &value, NULL);
    return value;
}

static void query_text(cl_device_id id, cl_device_info property, char *text, size_t size)
{
    if (clGetDeviceInfo(id, property, size, text, NULL) != CL_SUCCESS)
        text[0] = 0;
    gc_make_printable(text);
}

/* No driver tells this of a CPU, and PoCL 3.1 compiles for one without VNNI. AVX2's products of
 * bytes are twice as fast as its floats, but no faster than AVX-512's. */
static bool host_has_byte_dot(void)
{
#ifdef __x86_64__
    return __builtin_cpu_supports("avx512f") ? __builtin_cpu_supports("avx512vnni")
                                             : __builtin_cpu_supports("avx2");
#else
    return false;
#endif
}

static void describe(struct device *device, cl_platform_id platform, const struct config *config)
{
    cl_device_id id = device->driver_state->id;
    char extensions[16384], version[256];
    query_text(id, CL_DEVICE_EXTENSIONS, extensions, sizeof extensions);
    query_text(id, CL_DEVICE_VERSION, version, sizeof version);
    query_text(id, CL_DEVICE_NAME, device->name, sizeof device->name);
    query_text(id, CL_DRIVER_VERSION, device->driver, sizeof device->driver);
    clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof device->platform, device->platform, NULL);
    gc_make_printable(device->platform);

    device->identity = checksum_text(
        checksum_text(checksum_text(0, device->name), device->platform), device->driver);
    device->is_gpu = !(query_number(id, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU);
    device->shares_host_memory = !device->is_gpu || query_number(id, CL_DEVICE_HOST_UNIFIED_MEMORY);
    const bool is_intel_gpu = device->is_gpu && query_number(id, CL_DEVICE_VENDOR_ID) == INTEL;
    device->has_few_registers = is_intel_gpu;
    device->has_fp64 = strstr(extensions, "cl_khr_fp64") != NULL;
    device->has_sub_groups = strstr(extensions, "cl_khr_subgroups") != NULL;
    const bool is_nvidia = strstr(extensions, "cl_nv_device_attribute_query") != NULL;
    device->driver_state->pins_host_memory = is_nvidia;
    if (is_nvidia && !config->vendor_paths)
        device->identity = checksum_text(device->identity, "portable");
    if (is_nvidia && config->vendor_paths)
        device->ptx_level = query_number(id, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV) * 10 +
                            query_number(id, CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV);
    if (strstr(extensions, "cl_nv_create_buffer"))
        device->driver_state->create_buffer_nv =
            clGetExtensionFunctionAddressForPlatform(platform, "clCreateBufferNV");
    uint8_t uuid[16];
    if (strstr(extensions, "cl_khr_external_memory_opaque_fd") &&
        clGetDeviceInfo(id, DEVICE_UUID, sizeof uuid, uuid, NULL) == CL_SUCCESS)
        for (size_t i = 0; i < sizeof uuid; i++)
            gc_append(device->uuid, sizeof device->uuid, "%02x", uuid[i]);
    device->has_byte_dot = device->is_gpu ? device->ptx_level >= 61 : host_has_byte_dot();
    device->compute_units = max_u64(query_number(id, CL_DEVICE_MAX_COMPUTE_UNITS), 1);
    device->max_group_size = query_number(id, CL_DEVICE_MAX_WORK_GROUP_SIZE);
    device->local_bytes = query_number(id, CL_DEVICE_LOCAL_MEM_SIZE);
    device->memory_bytes = query_number(id, CL_DEVICE_GLOBAL_MEM_SIZE);
    device->max_buffer_bytes = query_number(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
    device->alignment_bytes = max_u64(query_number(id, CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8, 128);

    const bool is_pocl = strcmp(device->platform, "Portable Computing Language") == 0;
    device->driver_state->keeps_binaries = is_pocl;
    device->driver_state->needs_kernel_locks = is_pocl && strtol(device->driver, NULL, 10) < 7;

    /* For each compute unit: about a server core's, and an H100's. What Intel's GPUs call a unit is
     * far smaller. */
    const double units = (double)device->compute_units;
    device->usual_gflops = units * (!device->is_gpu ? 30 : is_intel_gpu ? 16 : 400);
    device->usual_gbps = units * (!device->is_gpu ? 6 : is_intel_gpu ? 0.8 : 20);

    /* A CPU's memory is the host's, which clients need too; and so is an integrated GPU's. */
    const uint64_t usual = device->memory_bytes / 10 *
                           (!device->is_gpu              ? 6
                            : device->shares_host_memory ? 3
                                                         : 9);
    device->budget_bytes = config->memory_budget == CONFIG_AUTO
                               ? usual
                               : min_u64(config->memory_budget, device->memory_bytes);
    device->driver_state->newest_language = strstr(version, "OpenCL 3.")   ? "-cl-std=CL3.0"
                                            : strstr(version, "OpenCL 2.") ? "-cl-std=CL2.0"
                                                                           : "";
}

static void device_free(struct device *device)
{
    struct driver *driver = device ? device->driver_state : NULL;
    if (driver) {
        program_cache_free(driver->programs);
        pool_free(driver->pool);
        if (driver->housekeeping)
            clReleaseCommandQueue(driver->housekeeping);
        if (driver->context)
            clReleaseContext(driver->context);
    }
    free(driver);
    free(device);
}

static int device_init(struct device *device, cl_platform_id platform, cl_device_id id,
                       const struct config *config, struct gc_error *err)
{
    struct driver *driver = device->driver_state = calloc(1, sizeof *driver);
    if (!driver)
        return gc_fail_memory(err);
    driver->id = id;
    kernel_locks_init(&driver->kernel_locks);
    describe(device, platform, config);

    cl_int status;
    const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                                (cl_context_properties)platform, 0};
    driver->context = clCreateContext(properties, 1, &id, NULL, NULL, &status);
    if (!driver->context)
        return driver_fail("clCreateContext", status, err);
    driver->housekeeping = clCreateCommandQueue(driver->context, id, 0, &status);
    if (!driver->housekeeping)
        return driver_fail("clCreateCommandQueue", status, err);
    driver->pool =
        pool_new(config->pool_size == CONFIG_AUTO ? device->budget_bytes / 4 : config->pool_size);
    driver->programs = program_cache_new(config);
    return driver->pool && driver->programs ? 0 : gc_fail_memory(err);
}

static void open_platform(struct devices *devices, cl_platform_id platform,
                          const struct config *config)
{
    cl_device_id ids[MAX_DEVICES];
    cl_uint count = 0;
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MAX_DEVICES, ids, &count) != CL_SUCCESS)
        return;
    for (cl_uint i = 0; i < count && devices->count < MAX_DEVICES; i++) {
        struct gc_error err;
        struct device *device = calloc(1, sizeof *device);
        if ((device ? device_init(device, platform, ids[i], config, &err) : gc_fail_memory(&err))) {
            log_warning("leaving out device '%s': %s", device ? device->name : "", err.message);
            device_free(device);
            continue;
        }
        int at = devices->count++;
        for (; at > 0 && device->is_gpu && !devices->list[at - 1]->is_gpu; at--)
            devices->list[at] = devices->list[at - 1];
        devices->list[at] = device;
    }
}

int devices_open(struct devices *devices, const struct config *config, struct gc_error *err)
{
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint count = 0;
    const cl_int status = clGetPlatformIDs(MAX_PLATFORMS, platforms, &count);
    if (status == CL_PLATFORM_NOT_FOUND_KHR || (status == CL_SUCCESS && count == 0))
        return gc_fail(err, GC_ERR_DEVICE, "no OpenCL driver was found: " INSTALL_ADVICE);
    if (status != CL_SUCCESS)
        return driver_fail("clGetPlatformIDs", status, err);

    for (cl_uint i = 0; i < count && i < MAX_PLATFORMS; i++) {
        bool repeated = false; /* a driver that is registered twice is listed twice */
        for (cl_uint j = 0; j < i; j++)
            repeated |= platforms[j] == platforms[i];
        if (!repeated)
            open_platform(devices, platforms[i], config);
    }
    if (devices->count == 0)
        return gc_fail(err, GC_ERR_DEVICE,
                       "no OpenCL driver offers a device (PoCL offers none unless its cache folder "
                       "is writable): " INSTALL_ADVICE);

    int of_kind[2] = {0};
    for (int i = 0; i < devices->count; i++) {
        struct device *device = devices->list[i];
        device->index = i;
        snprintf(device->id, sizeof device->id, "%s%d", device->is_gpu ? "gpu" : "cpu",
                 of_kind[device->is_gpu]++);
        log_info("%s is %s (%s %s)", device->id, device->name, device->platform, device->driver);
    }
    return 0;
}

void devices_close(struct devices *devices)
{
    while (devices->count)
        device_free(devices->list[--devices->count]);
}

bool device_is_lost(const struct device *device)
{
    return device->driver_state->lost;
}
