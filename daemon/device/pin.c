#include "daemon/device/pin.h"

#include "daemon/device/driver.h"

/* OpenCL has no call that pins. NVIDIA's driver does it when a buffer over host memory
 * is mapped. */
struct pin {
    cl_command_queue queue;
    cl_mem mem;
    void *mapped;
};

struct pin *pin_new(struct device *device, void *host, uint64_t size_bytes)
{
    struct pin *pin = device->driver_state->pins_host_memory ? calloc(1, sizeof *pin) : NULL;
    if (!pin)
        return NULL;
    pin->queue = device->driver_state->housekeeping;
    pin->mem =
        clCreateBuffer(device->driver_state->context, CL_MEM_USE_HOST_PTR, size_bytes, host, NULL);
    /* Any other kind of mapping lets the driver copy over bytes that the client is writing. */
    if (pin->mem)
        pin->mapped = clEnqueueMapBuffer(pin->queue, pin->mem, CL_TRUE,
                                         CL_MAP_WRITE_INVALIDATE_REGION, 0, 1, 0, NULL, NULL, NULL);
    if (pin->mapped)
        return pin;
    pin_free(pin);
    return NULL;
}

void pin_free(struct pin *pin)
{
    if (pin && pin->mapped) {
        clEnqueueUnmapMemObject(pin->queue, pin->mem, pin->mapped, 0, NULL, NULL);
        clFinish(pin->queue);
    }
    if (pin && pin->mem)
        clReleaseMemObject(pin->mem);
    free(pin);
}
