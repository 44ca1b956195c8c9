#include "daemon/device/queue.h"

#include "daemon/device/driver.h"
#include "daemon/device/pin.h"
#include "daemon/log.h"

#include <string.h>

#define MAX_PENDING 64
#define MAX_KERNELS 64
#define LANDING_BYTES MIB
#define HOST_BUFFERS 16
#define HOST_BUFFER_BYTES (16 * KIB) /* the answers of a full shared pass, for a small k */

struct pending {
    cl_event event;
    const char *name;
    enum phase phase;
    uint64_t *meter_ns;
    bool may_compile; /* PoCL compiles again at a kernel's first launch, before it starts */
    struct {
        void *to, *from;
        size_t size;
    } landed; /* a read that goes by way of the landing */
};

struct cached_kernel {
    struct program program;
    const char *name;
    cl_kernel kernel;
    uint64_t last_use;
    int tested_level;
    uint64_t lock; /* 0 where the driver needs none */
};

struct queue {
    struct device *device;
    cl_command_queue commands;
    int pending_count;
    struct pending pending[MAX_PENDING];
    uint64_t launches, last_untested;
    int test_level;
    struct cached_kernel kernels[MAX_KERNELS];
    uint64_t held_locks; /* of the kernels that are in flight */
    struct timing timing;
    uint64_t *meter_ns;
    /* Pinned memory for small reads. NVIDIA's driver waits for each read into any other memory. */
    char *landing;
    struct pin *pin;
    size_t landed_bytes;
    struct buffer *host_buffers[HOST_BUFFERS];
    _Atomic uint64_t busy_since_ns; /* 0 unless its thread is waiting for the device */
};

int queue_new(struct device *device, struct queue **out, struct gc_error *err)
{
    AUTO_FREE struct queue *queue = calloc(1, sizeof *queue);
    if (!queue)
        return gc_fail_memory(err);
    cl_int status;
    queue->device = device;
    queue->commands = clCreateCommandQueue(device->driver_state->context, device->driver_state->id,
                                           CL_QUEUE_PROFILING_ENABLE, &status);
    if (!queue->commands)
        return driver_fail("clCreateCommandQueue", status, err);
    *out = MOVE(queue);
    return 0;
}

void queue_free(struct queue *queue)
{
    if (!queue)
        return;
    for (int i = 0; i < MAX_KERNELS; i++) {
        if (queue->kernels[i].kernel)
            clReleaseKernel(queue->kernels[i].kernel);
        program_forget(&queue->kernels[i].program);
    }
    for (int i = 0; i < HOST_BUFFERS; i++)
        buffer_unref(queue->host_buffers[i]);
    clReleaseCommandQueue(queue->commands);
    pin_free(queue->pin);
    free(queue->landing);
    free(queue);
}

struct device *queue_device(const struct queue *queue)
{
    return queue->device;
}

struct timing *queue_timing(struct queue *queue)
{
    return &queue->timing;
}

/* NVIDIA's driver now and then has no time for a moment. The next one's stands in for it. */
static uint64_t stamp(cl_event event, cl_profiling_info moment, uint64_t next_ns)
{
    cl_ulong value = 0;
    clGetEventProfilingInfo(event, moment, sizeof value, &value, NULL);
    return value ? value : next_ns;
}

static uint64_t elapsed(uint64_t from_ns, uint64_t to_ns)
{
    return to_ns > from_ns ? to_ns - from_ns : 0;
}

static void add_event(struct timing *timing, struct event event)
{
    if (timing->event_count < MAX_EVENTS)
        timing->events[timing->event_count++] = event;
}

void timing_clear(struct timing *timing)
{
    memset(timing->phase_ns, 0, sizeof timing->phase_ns);
    timing->event_count = 0;
}

void timing_take(struct timing *to, struct timing *from)
{
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        to->phase_ns[phase] += from->phase_ns[phase];
    for (int i = 0; i < from->event_count; i++)
        add_event(to, from->events[i]);
    timing_clear(from);
}

uint64_t queue_stalled_ns(const struct queue *queue)
{
    const uint64_t since_ns = queue->busy_since_ns;
    return since_ns ? elapsed(since_ns, now_ns()) : 0;
}

struct buffer *queue_host_buffer(struct queue *queue, int slot, uint64_t size_bytes)
{
    if (size_bytes > HOST_BUFFER_BYTES || slot >= HOST_BUFFERS)
        return NULL;
    if (!queue->host_buffers[slot])
        queue->host_buffers[slot] = buffer_in_host(queue->device, HOST_BUFFER_BYTES);
    return buffer_ref(queue->host_buffers[slot]);
}

void queue_set_test_level(struct queue *queue, int level)
{
    queue->test_level = level;
}

uint64_t queue_launch_count(const struct queue *queue)
{
    return queue->launches;
}

bool queue_ran_untested(const struct queue *queue, uint64_t since)
{
    return queue->last_untested > since;
}

static void mark_tested(struct queue *queue, uint64_t since, bool were_run)
{
    for (struct cached_kernel *k = queue->kernels; k < queue->kernels + MAX_KERNELS; k++) {
        if (k->last_use <= since || k->tested_level >= queue->test_level)
            continue;
        if (!were_run && program_tested_level(queue->device, &k->program) < queue->test_level)
            log_debug("%s: no self-test ran %s%s", queue->device->id, k->program.source->name,
                      program_options(&k->program).text);
        program_mark_tested(queue->device, &k->program, queue->test_level);
        k->tested_level = queue->test_level;
    }
}

void queue_mark_tested(struct queue *queue, uint64_t since)
{
    mark_tested(queue, since, true);
}

void queue_excuse_untested(struct queue *queue, uint64_t since)
{
    mark_tested(queue, since, false);
}

void queue_meter(struct queue *queue, uint64_t *total_ns)
{
    queue->meter_ns = total_ns;
}

void queue_flush(struct queue *queue)
{
    clFlush(queue->commands);
}

static void record(struct timing *timing, const struct pending *pending)
{
    struct event event = {.name = pending->name};
    event.end_ns = stamp(pending->event, CL_PROFILING_COMMAND_END, 0);
    event.start_ns = stamp(pending->event, CL_PROFILING_COMMAND_START, event.end_ns);
    event.submit_ns = stamp(pending->event, CL_PROFILING_COMMAND_SUBMIT, event.start_ns);
    event.queued_ns = stamp(pending->event, CL_PROFILING_COMMAND_QUEUED, event.submit_ns);
    timing->phase_ns[pending->phase] += elapsed(event.start_ns, event.end_ns);
    if (pending->meter_ns)
        *pending->meter_ns += elapsed(event.start_ns, event.end_ns);
    if (pending->may_compile)
        timing->phase_ns[PHASE_BUILD] += elapsed(event.submit_ns, event.start_ns);
    add_event(timing, event);
}

static int finish(struct queue *queue, struct gc_error *err)
{
    if (queue->pending_count == 0)
        return 0;
    const char *culprit = "clFinish";
    queue->busy_since_ns = now_ns();
    cl_int status = clFinish(queue->commands);
    queue->busy_since_ns = 0;
    for (int i = 0; i < queue->pending_count; i++) {
        const struct pending *pending = &queue->pending[i];
        cl_int outcome = CL_COMPLETE;
        clGetEventInfo(pending->event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof outcome, &outcome,
                       NULL);
        if (outcome < 0 && status == CL_SUCCESS) {
            status = outcome;
            culprit = pending->name;
        }
        if (pending->landed.to)
            memcpy(pending->landed.to, pending->landed.from, pending->landed.size);
        record(&queue->timing, pending);
        clReleaseEvent(pending->event);
    }
    queue->pending_count = 0;
    queue->landed_bytes = 0;
    if (status == CL_SUCCESS)
        return 0;
    queue->device->driver_state->lost = true;
    return driver_fail(culprit, status, err);
}

int queue_wait(struct queue *queue, struct gc_error *err)
{
    const int rc = finish(queue, err);
    kernel_locks_release(&queue->device->driver_state->kernel_locks, queue->held_locks);
    queue->held_locks = 0;
    return rc;
}

static int take_lock(struct queue *queue, uint64_t lock, const struct launch *launch,
                     struct gc_error *err)
{
    const struct grid grid = {launch->kernel, launch->groups, launch->group_size};
    struct kernel_locks *locks = &queue->device->driver_state->kernel_locks;
    if (lock && !kernel_lock_try(locks, lock, grid, lock & queue->held_locks)) {
        if (queue_wait(queue, err) < 0)
            return err->code;
        kernel_lock_wait(locks, lock, grid);
    }
    queue->held_locks |= lock;
    return 0;
}

/* Takes charge of a command's event, if the call that made it succeeded. */
static int track(struct queue *queue, const char *call, cl_int status, struct pending pending,
                 struct gc_error *err)
{
    if (status != CL_SUCCESS) {
        driver_fail(call, status, err);
        return gc_error_prefix(err, "%s", pending.name);
    }
    pending.meter_ns = queue->meter_ns;
    queue->pending[queue->pending_count++] = pending;
    return queue->pending_count == MAX_PENDING ? queue_wait(queue, err) : 0;
}

static int find_kernel(struct queue *queue, const struct launch *launch, struct cached_kernel **out,
                       struct gc_error *err)
{
    struct cached_kernel *oldest = queue->kernels;
    for (*out = queue->kernels; *out < queue->kernels + MAX_KERNELS; ++*out) {
        if ((*out)->name == launch->kernel->name &&
            program_equals(&(*out)->program, launch->program)) {
            queue->device->driver_state->program_hits++;
            return 0;
        }
        if ((*out)->last_use < oldest->last_use)
            oldest = *out;
    }
    if (queue->held_locks && queue_wait(queue, err) < 0) /* so that none waits for the compiler */
        return err->code;
    cl_kernel kernel;
    const uint64_t started_ns = now_ns();
    const int rc =
        program_make_kernel(queue->device, launch->program, launch->kernel->name, &kernel, err);
    queue->timing.phase_ns[PHASE_BUILD] += now_ns() - started_ns;
    if (rc < 0)
        return rc;
    struct cached_kernel made = {.name = launch->kernel->name, .kernel = kernel};
    if (!program_keep(&made.program, launch->program)) {
        clReleaseKernel(kernel);
        return gc_fail_memory(err);
    }
    if (oldest->kernel)
        clReleaseKernel(oldest->kernel);
    program_forget(&oldest->program);
    *oldest = made;
    if (queue->device->driver_state->needs_kernel_locks)
        oldest->lock = kernel_lock_of(launch->program, launch->kernel);
    *out = oldest;
    return 0;
}

int queue_launch(struct queue *queue, const struct launch *launch, struct gc_error *err)
{
    if (launch->groups == 0)
        return 0;
    struct cached_kernel *cached;
    if (find_kernel(queue, launch, &cached, err) < 0 ||
        take_lock(queue, cached->lock, launch, err) < 0)
        return err->code;
    struct pending pending = {.name = launch->kernel->name,
                              .phase = PHASE_KERNEL,
                              .may_compile = !cached->last_use && !queue->device->is_gpu};
    cached->last_use = ++queue->launches;
    if (cached->tested_level < queue->test_level &&
        (cached->tested_level = program_tested_level(queue->device, launch->program)) <
            queue->test_level)
        queue->last_untested = queue->launches;

    for (cl_uint i = 0; i < launch->kernel->parameter_count; i++) {
        const struct kernel_parameter parameter = launch->kernel->parameters[i];
        const void *value = (const char *)launch->arguments + parameter.offset;
        const struct buffer *buffer = parameter.size ? NULL : *(const struct buffer *const *)value;
        cl_mem mem = buffer ? buffer->mem : NULL;
        const cl_int status = parameter.size
                                  ? clSetKernelArg(cached->kernel, i, parameter.size, value)
                                  : clSetKernelArg(cached->kernel, i, sizeof(cl_mem), (void *)&mem);
        if (status != CL_SUCCESS)
            return track(queue, "clSetKernelArg", status, pending, err);
    }
    const size_t local = launch->group_size, global = launch->groups * local;
    const cl_int status = clEnqueueNDRangeKernel(queue->commands, cached->kernel, 1, NULL, &global,
                                                 &local, 0, NULL, &pending.event);
    return track(queue, "clEnqueueNDRangeKernel", status, pending, err);
}

int queue_write(struct queue *queue, struct buffer *to, uint64_t offset, const void *from,
                uint64_t size_bytes, struct gc_error *err)
{
    if (size_bytes == 0)
        return 0;
    struct pending pending = {.name = "upload", .phase = PHASE_UPLOAD};
    const cl_int status = clEnqueueWriteBuffer(queue->commands, to->mem, CL_FALSE, offset,
                                               size_bytes, from, 0, NULL, &pending.event);
    return track(queue, "clEnqueueWriteBuffer", status, pending, err);
}

int queue_read(struct queue *queue, void *to, const struct buffer *from, uint64_t offset,
               uint64_t size_bytes, struct gc_error *err)
{
    if (size_bytes == 0)
        return 0;
    if (from->host) {
        const int rc = queue_wait(queue, err);
        memcpy(to, from->host + offset, size_bytes);
        return rc;
    }
    struct pending pending = {.name = "download", .phase = PHASE_DOWNLOAD};
    if (!queue->device->shares_host_memory && !queue->landing &&
        (queue->landing = aligned_alloc(4 * KIB, LANDING_BYTES)))
        queue->pin = pin_new(queue->device, queue->landing, LANDING_BYTES);
    if (queue->pin && size_bytes <= LANDING_BYTES - queue->landed_bytes) {
        pending.landed.to = to;
        pending.landed.size = size_bytes;
        to = pending.landed.from = queue->landing + queue->landed_bytes;
        queue->landed_bytes += round_up(size_bytes, 64);
    }
    queue->busy_since_ns = now_ns();
    const cl_int status = clEnqueueReadBuffer(queue->commands, from->mem, CL_FALSE, offset,
                                              size_bytes, to, 0, NULL, &pending.event);
    queue->busy_since_ns = 0;
    return track(queue, "clEnqueueReadBuffer", status, pending, err);
}

int queue_copy(struct queue *queue, struct buffer *to, uint64_t to_offset,
               const struct buffer *from, uint64_t from_offset, uint64_t size_bytes,
               struct gc_error *err)
{
    struct pending pending = {.name = "copy", .phase = PHASE_KERNEL};
    const cl_int status = clEnqueueCopyBuffer(queue->commands, from->mem, to->mem, from_offset,
                                              to_offset, size_bytes, 0, NULL, &pending.event);
    return track(queue, "clEnqueueCopyBuffer", status, pending, err);
}

int queue_fill(struct queue *queue, struct buffer *to, uint64_t offset, uint8_t byte,
               uint64_t size_bytes, struct gc_error *err)
{
    if (size_bytes == 0)
        return 0;
    uint8_t pattern[16];
    memset(pattern, byte, sizeof pattern);
    struct pending pending = {.name = "fill", .phase = PHASE_KERNEL};
    const cl_int status = clEnqueueFillBuffer(queue->commands, to->mem, pattern,
                                              pow2_dividing(offset | size_bytes, sizeof pattern),
                                              offset, size_bytes, 0, NULL, &pending.event);
    return track(queue, "clEnqueueFillBuffer", status, pending, err);
}

int buffer_fetch(const struct buffer *from, uint64_t offset, void *to, uint64_t size_bytes,
                 struct gc_error *err)
{
    if (size_bytes == 0)
        return 0;
    const cl_int status = clEnqueueReadBuffer(from->device->driver_state->housekeeping, from->mem,
                                              CL_TRUE, offset, size_bytes, to, 0, NULL, NULL);
    return status == CL_SUCCESS ? 0 : driver_fail("clEnqueueReadBuffer", status, err);
}
