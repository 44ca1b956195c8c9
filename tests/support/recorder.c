/* Preloaded into the daemon, to find out what it would compile on a device that is not there. It
 * builds nothing and runs no kernel, so every answer is wrong.
 *
 * RECORDER_FOLDER  gets N.cl for each program, whose first line is a comment with its options
 * RECORDER_DEVICE  h100, amd, intel or xe: the GPU that the device seems to be */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <CL/cl_ext.h>
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

static cl_int answer(const void *from, size_t size, void *to, size_t *needed)
{
    if (to)
        memcpy(to, from, size);
    if (needed)
        *needed = size;
    return CL_SUCCESS;
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info what, size_t size, void *value,
                       size_t *needed)
{
    static const struct gpu {
        const char *name, *extensions;
        cl_ulong vendor, units, group_size, local_bytes, is_integrated;
    } gpus[] = {
        {"h100", "cl_khr_fp64 cl_nv_device_attribute_query", 0x10de, 132, 1024, 49152, false},
        {"amd", "cl_khr_fp64", 0x1002, 60, 256, 65536, false},
        {"intel", "cl_khr_fp64", 0x8086, 24, 256, 65536, true},
        {"xe", "cl_khr_fp16", 0x8086, 96, 256, 65536, true},
    };
    const char *name = getenv("RECORDER_DEVICE");
    for (const struct gpu *gpu = gpus; gpu < gpus + sizeof gpus / sizeof *gpus; gpu++) {
        if (!name || strcmp(name, gpu->name) != 0)
            continue;
        const cl_ulong numbers[][2] = {
            {CL_DEVICE_TYPE, CL_DEVICE_TYPE_GPU},
            {CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, 9},
            {CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV, 0},
            {CL_DEVICE_VENDOR_ID, gpu->vendor},
            {CL_DEVICE_MAX_COMPUTE_UNITS, gpu->units},
            {CL_DEVICE_MAX_WORK_GROUP_SIZE, gpu->group_size},
            {CL_DEVICE_LOCAL_MEM_SIZE, gpu->local_bytes},
            {CL_DEVICE_HOST_UNIFIED_MEMORY, gpu->is_integrated},
        };
        if (what == CL_DEVICE_EXTENSIONS)
            return answer(gpu->extensions, strlen(gpu->extensions) + 1, value, needed);
        for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
            if (what == numbers[i][0])
                return answer(&numbers[i][1], sizeof(cl_ulong), value, needed);
    }
    return REAL(clGetDeviceInfo)(device, what, size, value, needed);
}

/* So that what no kernel has written reads as zeros. */
cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host,
                      cl_int *status)
{
    void *zeros = host ? NULL : calloc(1, size);
    cl_mem mem = REAL(clCreateBuffer)(context, host ? flags : CL_MEM_COPY_HOST_PTR, size,
                                      host ? host : zeros, status);
    free(zeros);
    return mem;
}

/* A program is its source, or nothing if it is from a binary; and a kernel is its name. */
cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **sources,
                                     const size_t *lengths, cl_int *status)
{
    return (cl_program)sources[0];
}

cl_program clCreateProgramWithBinary(cl_context context, cl_uint count, const cl_device_id *devices,
                                     const size_t *sizes, const unsigned char **binaries,
                                     cl_int *outcomes, cl_int *status)
{
    return (cl_program) "";
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id *devices,
                      const char *options, void (*notify)(cl_program, void *), void *data)
{
    static atomic_int programs;
    char path[4096];
    snprintf(path, sizeof path, "%s/%d.cl", getenv("RECORDER_FOLDER"), programs++);
    FILE *file = *(const char *)program ? fopen(path, "w") : NULL;
    if (file) {
        fprintf(file, "// %s\n%s", options, (const char *)program);
        fclose(file);
    }
    return CL_SUCCESS;
}

cl_int clGetProgramInfo(cl_program program, cl_program_info what, size_t size, void *value,
                        size_t *needed)
{
    static const char binary[] = ".target sm_90";
    return what == CL_PROGRAM_BINARY_SIZES
               ? answer(&(size_t){sizeof binary}, sizeof(size_t), value, needed)
               : answer(binary, sizeof binary, *(void **)value, needed);
}

cl_int clReleaseProgram(cl_program program)
{
    return CL_SUCCESS;
}

cl_kernel clCreateKernel(cl_program program, const char *name, cl_int *status)
{
    return (cl_kernel)name;
}

cl_int clReleaseKernel(cl_kernel kernel)
{
    return CL_SUCCESS;
}

static _Thread_local cl_mem last_argument;

cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void *value)
{
    if (size == sizeof(cl_mem))
        memcpy((void *)&last_argument, value, size);
    return CL_SUCCESS;
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                              const size_t *offset, const size_t *global, const size_t *local,
                              cl_uint waits, const cl_event *wait_list, cl_event *event)
{
    if (strcmp((const char *)kernel, "halve") ==
        0) /* a zero would say that denormals are flushed */
        return clEnqueueFillBuffer(queue, last_argument, &(cl_uint){1}, 4, 0, 4, 0, NULL, event);
    return clEnqueueMarkerWithWaitList(queue, 0, NULL, event);
}
