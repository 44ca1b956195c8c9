#include "daemon/device/driver.h"

#define STATUS(name) [-(name)] = #name

static const char *const status_names[] = {
    STATUS(CL_DEVICE_NOT_FOUND),
    STATUS(CL_DEVICE_NOT_AVAILABLE),
    STATUS(CL_COMPILER_NOT_AVAILABLE),
    STATUS(CL_MEM_OBJECT_ALLOCATION_FAILURE),
    STATUS(CL_OUT_OF_RESOURCES),
    STATUS(CL_OUT_OF_HOST_MEMORY),
    STATUS(CL_BUILD_PROGRAM_FAILURE),
    STATUS(CL_MAP_FAILURE),
    STATUS(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST),
    STATUS(CL_INVALID_VALUE),
    STATUS(CL_INVALID_CONTEXT),
    STATUS(CL_INVALID_COMMAND_QUEUE),
    STATUS(CL_INVALID_MEM_OBJECT),
    STATUS(CL_INVALID_BINARY),
    STATUS(CL_INVALID_BUILD_OPTIONS),
    STATUS(CL_INVALID_KERNEL_NAME),
    STATUS(CL_INVALID_ARG_INDEX),
    STATUS(CL_INVALID_ARG_SIZE),
    STATUS(CL_INVALID_KERNEL_ARGS),
    STATUS(CL_INVALID_WORK_GROUP_SIZE),
    STATUS(CL_INVALID_BUFFER_SIZE),
    STATUS(CL_INVALID_GLOBAL_WORK_SIZE),
};

int driver_fail(const char *call, cl_int status, struct gc_error *err)
{
    const bool named = status < 0 && -status < (int)COUNT_OF(status_names) && status_names[-status];
    return gc_fail(
        err, GC_ERR_DEVICE, "%s failed with %s (%d)%s", call,
        named ? status_names[-status] : "an OpenCL error", status,
        status == CL_MEM_OBJECT_ALLOCATION_FAILURE
            ? "; the device is out of memory, so if other programs use it too, lower memory_budget"
            : "");
}

int driver_fail_build(const char *call, cl_int status, struct gc_error *err)
{
    driver_fail(call, status, err);
    if (status != CL_OUT_OF_RESOURCES && status != CL_OUT_OF_HOST_MEMORY)
        err->code = GC_ERR_UNSUPPORTED;
    return err->code;
}
