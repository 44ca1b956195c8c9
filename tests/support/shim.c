/* Preloaded into the daemon, to stand between it and the real OpenCL driver.
 *
 * SHIM_FIND, SHIM_REPLACE  kernels are compiled with this text replaced, as a faulty driver would
 * SHIM_NO_FP64             the device's extensions lack cl_khr_fp64, and a kernel that has a
 *                          double does not compile
 * SHIM_AS_GPU              PoCL's device `basic` says that it is a GPU
 * SHIM_DISCRETE            and that its memory is not the host's
 * SHIM_FAIL_AT             the call with this number, among those that can fail, does
 * SHIM_FULL_IF             a launch finds no memory if this file exists, and removes it
 * SHIM_WAIT_US             commands wait that much longer to start, as on a device that others use
 * SHIM_NO_START            no command has a time for its start
 * SHIM_HANG_IF             clFinish does not return while this file exists
 *
 * At exit it prints how many calls it saw, and how many objects were never released. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

static atomic_long calls, live_objects;

__attribute__((destructor)) static void report(void)
{
    if (calls)
        fprintf(stderr, "shim: %ld calls, %ld objects left\n", (long)calls, (long)live_objects);
}

static bool must_fail(const char *call)
{
    const char *at = getenv("SHIM_FAIL_AT");
    if (++calls != (at ? strtol(at, NULL, 10) : 0))
        return false;
    fprintf(stderr, "shim: failing %s\n", call);
    return true;
}

#define CREATE(name, ...)                                                                          \
    if (must_fail(#name)) {                                                                        \
        if (status)                                                                                \
            *status = CL_OUT_OF_RESOURCES;                                                         \
        return NULL;                                                                               \
    }                                                                                              \
    void *object = REAL(name)(__VA_ARGS__, status);                                                \
    live_objects += object != NULL;                                                                \
    return object

#define CALL(name, ...) (must_fail(#name) ? CL_OUT_OF_RESOURCES : REAL(name)(__VA_ARGS__))

#define ENQUEUE(name, ...)                                                                         \
    const cl_int status = CALL(name, __VA_ARGS__, waits, wait_list, event);                        \
    live_objects += event && status == CL_SUCCESS;                                                 \
    return status
#define EVENTS cl_uint waits, const cl_event *wait_list, cl_event *event

#define RELEASE(name, type)                                                                        \
    cl_int name(type object)                                                                       \
    {                                                                                              \
        live_objects--;                                                                            \
        return REAL(name)(object);                                                                 \
    }

RELEASE(clReleaseMemObject, cl_mem)
RELEASE(clReleaseContext, cl_context)
RELEASE(clReleaseEvent, cl_event)
RELEASE(clReleaseKernel, cl_kernel)
RELEASE(clReleaseProgram, cl_program)
RELEASE(clReleaseCommandQueue, cl_command_queue)

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host,
                      cl_int *status)
{
    CREATE(clCreateBuffer, context, flags, size, host);
}

static cl_mem (*real_create_buffer_nv)(cl_context, cl_mem_flags, cl_bitfield, size_t, void *,
                                       cl_int *);

static cl_mem create_buffer_nv(cl_context context, cl_mem_flags flags, cl_bitfield where,
                               size_t size, void *host, cl_int *status)
{
    cl_mem mem = must_fail("clCreateBufferNV")
                     ? NULL
                     : real_create_buffer_nv(context, flags, where, size, host, status);
    live_objects += mem != NULL;
    return mem;
}

void *clGetExtensionFunctionAddressForPlatform(cl_platform_id platform, const char *name)
{
    void *real = REAL(clGetExtensionFunctionAddressForPlatform)(platform, name);
    if (!real || strcmp(name, "clCreateBufferNV") != 0)
        return real;
    real_create_buffer_nv = real;
    return create_buffer_nv;
}

cl_mem clCreateSubBuffer(cl_mem whole, cl_mem_flags flags, cl_buffer_create_type type,
                         const void *part, cl_int *status)
{
    CREATE(clCreateSubBuffer, whole, flags, type, part);
}

cl_context clCreateContext(const cl_context_properties *properties, cl_uint count,
                           const cl_device_id *devices,
                           void (*notify)(const char *, const void *, size_t, void *), void *data,
                           cl_int *status)
{
    CREATE(clCreateContext, properties, count, devices, notify, data);
}

cl_program clCreateProgramWithBinary(cl_context context, cl_uint count, const cl_device_id *devices,
                                     const size_t *sizes, const unsigned char **binaries,
                                     cl_int *outcomes, cl_int *status)
{
    CREATE(clCreateProgramWithBinary, context, count, devices, sizes, binaries, outcomes);
}

cl_int clRetainProgram(cl_program program)
{
    live_objects++;
    return REAL(clRetainProgram)(program);
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id *devices,
                      const char *options, void (*notify)(cl_program, void *), void *data)
{
    return CALL(clBuildProgram, program, count, devices, options, notify, data);
}

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id *platforms, cl_uint *count)
{
    return CALL(clGetPlatformIDs, room, platforms, count);
}

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type type, cl_uint room,
                      cl_device_id *devices, cl_uint *count)
{
    return CALL(clGetDeviceIDs, platform, type, room, devices, count);
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void *value)
{
    return index ? REAL(clSetKernelArg)(kernel, index, size, value)
                 : CALL(clSetKernelArg, kernel, index, size, value);
}

cl_int clSetMemObjectDestructorCallback(cl_mem memory, void (*notify)(cl_mem, void *), void *data)
{
    return CALL(clSetMemObjectDestructorCallback, memory, notify, data);
}

cl_kernel clCreateKernel(cl_program program, const char *name, cl_int *status)
{
    CREATE(clCreateKernel, program, name);
}

cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device,
                                      cl_command_queue_properties properties, cl_int *status)
{
    CREATE(clCreateCommandQueue, context, device, properties);
}

static cl_program create_program(cl_context context, const char *source, cl_int *status)
{
    static const char no_doubles[] =
        "#define double no_double\n"
        "#define double2 no_double\n#define double4 no_double\n#define double8 no_double\n#define "
        "double16 no_double\n"
        "#undef as_double\n#define as_double no_double\n#undef convert_double\n#define "
        "convert_double no_double\n";
    const char *parts[] = {getenv("SHIM_NO_FP64") ? no_doubles : "", source};
    CREATE(clCreateProgramWithSource, context, 2, parts, NULL);
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **sources,
                                     const size_t *lengths, cl_int *status)
{
    const char *find = getenv("SHIM_FIND"), *at = find ? strstr(sources[0], find) : NULL;
    char *changed = NULL;
    if (at && asprintf(&changed, "%.*s%s%s", (int)(at - sources[0]), sources[0],
                       getenv("SHIM_REPLACE"), at + strlen(find)) < 0)
        abort();
    cl_program program = create_program(context, at ? changed : sources[0], status);
    free(changed);
    return program;
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info what, size_t size, void *value,
                       size_t *needed)
{
    const cl_int status = REAL(clGetDeviceInfo)(device, what, size, value, needed);
    if (status == CL_SUCCESS && value && what == CL_DEVICE_EXTENSIONS && getenv("SHIM_NO_FP64"))
        for (char *at; (at = strstr(value, "cl_khr_fp64"));)
            *at = '_';
    char name[256] = "";
    if (!getenv("SHIM_AS_GPU") || !value ||
        REAL(clGetDeviceInfo)(device, CL_DEVICE_NAME, sizeof name, name, NULL) != CL_SUCCESS ||
        !(strstr(name, "basic") || strstr(name, "cpu-minimal"))) /* its name from PoCL 4 on */
        return status;
    if (what == CL_DEVICE_TYPE)
        *(cl_device_type *)value = CL_DEVICE_TYPE_GPU;
    if (what == CL_DEVICE_HOST_UNIFIED_MEMORY && getenv("SHIM_DISCRETE"))
        *(cl_bool *)value = CL_FALSE;
    return status;
}

cl_int clFinish(cl_command_queue queue)
{
    const char *trigger = getenv("SHIM_HANG_IF");
    while (trigger && access(trigger, F_OK) == 0)
        usleep(1000);
    const char *wait = getenv("SHIM_WAIT_US");
    if (wait)
        usleep((useconds_t)strtol(wait, NULL, 10));
    const cl_int status = REAL(clFinish)(queue);
    return must_fail("clFinish") ? CL_OUT_OF_RESOURCES : status;
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                              const size_t *offset, const size_t *global, const size_t *local,
                              EVENTS)
{
    const char *trigger = getenv("SHIM_FULL_IF");
    if (trigger && unlink(trigger) == 0)
        return CL_MEM_OBJECT_ALLOCATION_FAILURE;
    ENQUEUE(clEnqueueNDRangeKernel, queue, kernel, dimensions, offset, global, local);
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,
                           size_t size, void *to, EVENTS)
{
    ENQUEUE(clEnqueueReadBuffer, queue, buffer, blocking, offset, size, to);
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,
                            size_t size, const void *from, EVENTS)
{
    ENQUEUE(clEnqueueWriteBuffer, queue, buffer, blocking, offset, size, from);
}

cl_int clEnqueueCopyBuffer(cl_command_queue queue, cl_mem from, cl_mem to, size_t from_offset,
                           size_t to_offset, size_t size, EVENTS)
{
    ENQUEUE(clEnqueueCopyBuffer, queue, from, to, from_offset, to_offset, size);
}

cl_int clEnqueueFillBuffer(cl_command_queue queue, cl_mem buffer, const void *pattern,
                           size_t pattern_size, size_t offset, size_t size, EVENTS)
{
    ENQUEUE(clEnqueueFillBuffer, queue, buffer, pattern, pattern_size, offset, size);
}

cl_int clGetEventProfilingInfo(cl_event event, cl_profiling_info what, size_t size, void *value,
                               size_t *needed)
{
    if (what == CL_PROFILING_COMMAND_START && getenv("SHIM_NO_START"))
        return CL_PROFILING_INFO_NOT_AVAILABLE;
    const cl_int status = REAL(clGetEventProfilingInfo)(event, what, size, value, needed);
    const char *wait = getenv("SHIM_WAIT_US");
    if (wait && status == CL_SUCCESS && what == CL_PROFILING_COMMAND_QUEUED)
        *(cl_ulong *)value -= 1000 * strtoul(wait, NULL, 10);
    return status;
}
