#include "daemon/device/driver.h"
#include "proto/layout.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define HUGE_PAGE_BYTES (2 * MIB)
#define CL_MEM_LOCATION_HOST_NV 1 /* which Khronos's headers lack */
#define OPAQUE_FD 0x2060
#define DEVICE_HANDLE_LIST 0x2051
#define MAX_IDLE_BUFFERS 512 /* bounds the search for one that fits */

struct pool {
    pthread_mutex_t lock;
    TAILQ_HEAD(buffer_list, buffer) idle; /* most recently used first */
    uint64_t idle_count, idle_limit_bytes;
    struct pool_usage usage;
    bool (*reclaim)(void *context, struct device *device);
    void *context;
};

struct host_memory {
    void (*release)(void *);
    void *owner;
};

struct pool *pool_new(uint64_t idle_limit_bytes)
{
    struct pool *pool = malloc(sizeof *pool);
    if (pool) {
        *pool = (struct pool){PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                              .idle_limit_bytes = idle_limit_bytes};
        TAILQ_INIT(&pool->idle);
    }
    return pool;
}

static void destroy(struct buffer *buffer)
{
    if (buffer->host) {
        cl_command_queue queue = buffer->device->driver_state->housekeeping;
        clEnqueueUnmapMemObject(queue, buffer->mem, buffer->host, 0, NULL, NULL);
        clFinish(queue);
    }
    clReleaseMemObject(buffer->mem);
    free(buffer);
}

static void take_idle(struct pool *pool, struct buffer *buffer)
{
    TAILQ_REMOVE(&pool->idle, buffer, link);
    pool->idle_count--;
    pool->usage.idle_bytes -= buffer->capacity_bytes;
}

/* Frees outside the lock, which the loop thread takes too. */
static void shrink(struct pool *pool, uint64_t idle_bytes)
{
    for (;;) {
        pthread_mutex_lock(&pool->lock);
        struct buffer *oldest = NULL;
        if (pool->usage.idle_bytes > idle_bytes || pool->idle_count > MAX_IDLE_BUFFERS) {
            oldest = TAILQ_LAST(&pool->idle, buffer_list);
            take_idle(pool, oldest);
        }
        pthread_mutex_unlock(&pool->lock);
        if (!oldest)
            return;
        destroy(oldest);
    }
}

void pool_trim(struct device *device)
{
    struct pool *pool = device->driver_state->pool;
    shrink(pool, pool->idle_limit_bytes);
}

void pool_empty(struct device *device)
{
    shrink(device->driver_state->pool, 0);
}

void pool_free(struct pool *pool)
{
    if (pool)
        shrink(pool, 0);
    free(pool);
}

struct pool_usage pool_usage(const struct device *device)
{
    struct pool *pool = device->driver_state->pool;
    pthread_mutex_lock(&pool->lock);
    const struct pool_usage usage = pool->usage;
    pthread_mutex_unlock(&pool->lock);
    return usage;
}

static void CL_CALLBACK on_destroyed(cl_mem mem, void *data)
{
    struct host_memory *memory = data;
    memory->release(memory->owner);
    free(memory);
}

static int wrap(struct device *device, void *host, uint64_t size_bytes, struct host_memory memory,
                cl_mem *out, struct gc_error *err)
{
    struct host_memory *kept = malloc(sizeof *kept);
    if (!kept)
        return gc_fail_memory(err);
    *kept = memory;
    cl_int status;
    cl_mem mem = clCreateBuffer(device->driver_state->context, CL_MEM_USE_HOST_PTR, size_bytes,
                                host, &status);
    if (mem && (status = clSetMemObjectDestructorCallback(mem, on_destroyed, kept)) == CL_SUCCESS) {
        *out = mem;
        return 0;
    }
    if (mem)
        clReleaseMemObject(mem);
    free(kept);
    return driver_fail(mem ? "clSetMemObjectDestructorCallback" : "clCreateBuffer", status, err);
}

static int allocate(struct device *device, uint64_t size_bytes, cl_mem *out, struct gc_error *err)
{
    if (device->is_gpu) {
        cl_int status;
        *out = clCreateBuffer(device->driver_state->context, 0, size_bytes, NULL, &status);
        return *out ? 0 : driver_fail("clCreateBuffer", status, err);
    }
    /* Our own memory can have huge pages, and fails here: PoCL's fails at first use, by abort. */
    const bool huge = size_bytes >= HUGE_PAGE_BYTES;
    void *host;
    if (posix_memalign(&host, huge ? HUGE_PAGE_BYTES : device->alignment_bytes, size_bytes) != 0)
        return gc_fail_memory(err);
    if (huge)
        madvise(host, size_bytes, MADV_HUGEPAGE);
    const int rc = wrap(device, host, size_bytes, (struct host_memory){free, host}, out, err);
    if (rc < 0)
        free(host);
    return rc;
}

/* Sixteen sizes to each doubling. With no pool, sizes are exact, so that tools see overruns. */
static uint64_t capacity_for(const struct device *device, uint64_t size_bytes)
{
    if (device->driver_state->pool->idle_limit_bytes == 0)
        return max_u64(size_bytes, 1);
    const uint64_t step = max_u64(floor_pow2(size_bytes) / 16, 1024);
    /* One that is large beside the budget gets no slack, so that what should fit does. */
    return size_bytes > device->budget_bytes / 16
               ? size_bytes
               : min_u64(round_up(max_u64(size_bytes, 1), step), device->max_buffer_bytes);
}

/* Charges the budget, and finds an idle buffer if there is one. Returns the bytes in use before. */
static uint64_t reserve(const struct device *device, uint64_t capacity_bytes, struct buffer **idle)
{
    struct pool *pool = device->driver_state->pool;
    pthread_mutex_lock(&pool->lock);
    const uint64_t used_bytes = pool->usage.used_bytes;
    if (used_bytes + capacity_bytes <= device->budget_bytes) {
        pool->usage.used_bytes += capacity_bytes;
        pool->usage.peak_bytes = max_u64(pool->usage.peak_bytes, pool->usage.used_bytes);
        TAILQ_FOREACH (*idle, &pool->idle, link)
            if ((*idle)->capacity_bytes == capacity_bytes)
                break;
        if (*idle)
            take_idle(pool, *idle);
        ++*(*idle ? &pool->usage.hits : &pool->usage.misses);
    }
    pthread_mutex_unlock(&pool->lock);
    return used_bytes;
}

int buffer_new(struct device *device, uint64_t size_bytes, struct buffer **out,
               struct gc_error *err)
{
    if (size_bytes > device->max_buffer_bytes)
        return gc_fail(err, GC_ERR_TOO_LARGE, "%s is more than the largest buffer of %s, %s",
                       gc_size_text(size_bytes).text, device->id,
                       gc_size_text(device->max_buffer_bytes).text);
    struct pool *pool = device->driver_state->pool;
    const uint64_t capacity_bytes = capacity_for(device, size_bytes);
    struct buffer *buffer = NULL;
    uint64_t used_bytes = reserve(device, capacity_bytes, &buffer);
    for (bool freed = capacity_bytes <= device->budget_bytes;
         freed && used_bytes + capacity_bytes > device->budget_bytes;) {
        freed = pool->reclaim && pool->reclaim(pool->context, device);
        used_bytes = reserve(device, capacity_bytes, &buffer);
    }
    if (used_bytes + capacity_bytes > device->budget_bytes)
        return gc_fail(err, GC_ERR_TOO_LARGE,
                       "%s more does not fit on %s, where %s of the memory_budget of %s is in use "
                       "and cannot move to host memory; drop arrays, or raise spill_limit",
                       gc_size_text(size_bytes).text, device->id, gc_size_text(used_bytes).text,
                       gc_size_text(device->budget_bytes).text);
    if (!buffer) {
        shrink(pool, device->budget_bytes - used_bytes - capacity_bytes);
        buffer = calloc(1, sizeof *buffer);
        if ((buffer ? allocate(device, capacity_bytes, &buffer->mem, err) : gc_fail_memory(err))) {
            pthread_mutex_lock(&pool->lock);
            pool->usage.used_bytes -= capacity_bytes;
            pthread_mutex_unlock(&pool->lock);
            free(buffer);
            return err->code;
        }
        buffer->device = device;
        buffer->capacity_bytes = capacity_bytes;
    }
    buffer->refs = 1;
    *out = buffer;
    return 0;
}

/* Takes charge of memory that is not the pool's. */
static int adopt(struct device *device, cl_mem mem, struct buffer *buffer, struct buffer **out)
{
    *buffer = (struct buffer){.refs = 1, .device = device, .mem = mem};
    *out = buffer;
    return 0;
}

int buffer_view(struct device *device, void *host, uint64_t size_bytes, void (*release)(void *),
                void *owner, struct buffer **out, struct gc_error *err)
{
    cl_mem mem = NULL;
    AUTO_FREE struct buffer *buffer = malloc(sizeof *buffer);
    const int rc =
        buffer ? wrap(device, host, size_bytes, (struct host_memory){release, owner}, &mem, err)
               : gc_fail_memory(err);
    return rc < 0 ? rc : adopt(device, mem, MOVE(buffer), out);
}

int buffer_outside_budget(struct device *device, uint64_t size_bytes, struct buffer **out,
                          struct gc_error *err)
{
    cl_mem mem = NULL;
    AUTO_FREE struct buffer *buffer = malloc(sizeof *buffer);
    const int rc = buffer ? allocate(device, size_bytes, &mem, err) : gc_fail_memory(err);
    return rc < 0 ? rc : adopt(device, mem, MOVE(buffer), out);
}

struct buffer *buffer_in_host(struct device *device, uint64_t size_bytes)
{
    const struct driver *driver = device->driver_state;
    struct buffer *buffer = driver->create_buffer_nv ? malloc(sizeof *buffer) : NULL;
    cl_mem mem = buffer ? driver->create_buffer_nv(driver->context, CL_MEM_READ_WRITE,
                                                   CL_MEM_LOCATION_HOST_NV, size_bytes, NULL, NULL)
                        : NULL;
    if (!mem) {
        free(buffer);
        return NULL;
    }
    adopt(device, mem, buffer, &buffer);
    buffer->host =
        clEnqueueMapBuffer(driver->housekeeping, mem, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0,
                           size_bytes, 0, NULL, NULL, NULL);
    if (!buffer->host)
        destroy(MOVE(buffer));
    return buffer;
}

int buffer_part(const struct buffer *whole, uint64_t offset, uint64_t size_bytes,
                struct buffer **out, struct gc_error *err)
{
    AUTO_FREE struct buffer *buffer = malloc(sizeof *buffer);
    if (!buffer)
        return gc_fail_memory(err);
    cl_int status;
    cl_mem root = whole->whole ? whole->whole : whole->mem; /* OpenCL has no part of a part */
    offset += whole->offset;
    cl_mem mem = clCreateSubBuffer(root, 0, CL_BUFFER_CREATE_TYPE_REGION,
                                   &(cl_buffer_region){offset, size_bytes}, &status);
    if (!mem)
        return driver_fail("clCreateSubBuffer", status, err);
    adopt(whole->device, mem, MOVE(buffer), out);
    (*out)->whole = root;
    (*out)->offset = offset;
    return 0;
}

/* By cl_khr_external_memory. The call is OpenCL 3.0's, which an older loader lacks. */
int buffer_import(struct device *device, int fd, uint64_t size_bytes, struct buffer **out,
                  struct gc_error *err)
{
    cl_mem (*create)(cl_context, const cl_ulong *, cl_mem_flags, size_t, void *, cl_int *) =
        dlsym(RTLD_DEFAULT, "clCreateBufferWithProperties");
    if (!create)
        return gc_fail(err, GC_ERR_UNSUPPORTED, "the OpenCL loader is older than 3.0");
    const struct driver *driver = device->driver_state;
    AUTO_FREE struct buffer *buffer = malloc(sizeof *buffer);
    if (!buffer)
        return gc_fail_memory(err);
    const int given = fcntl(fd, F_DUPFD_CLOEXEC, 0); /* the driver's, once there is a buffer */
    if (given < 0)
        return gc_fail(err, GC_ERR_INTERNAL, "cannot copy a descriptor: %s", strerror(errno));
    const cl_ulong properties[] = {OPAQUE_FD, given, DEVICE_HANDLE_LIST, (uintptr_t)driver->id,
                                   0,         0};
    cl_int status;
    cl_mem mem = create(driver->context, properties, CL_MEM_READ_WRITE, size_bytes, NULL, &status);
    if (status ==
        CL_SUCCESS) /* NVIDIA's returns a buffer even as it fails, whose use would crash */
        return adopt(device, mem, MOVE(buffer), out);
    close(given);
    driver_fail("clCreateBufferWithProperties", status, err);
    gc_error_prefix(err, "the descriptor is not %s of the memory of %s",
                    gc_size_text(size_bytes).text, device->id);
    return err->code = GC_ERR_INVALID;
}

struct buffer *buffer_ref(struct buffer *buffer)
{
    if (buffer)
        buffer->refs++;
    return buffer;
}

void buffer_unref(struct buffer *buffer)
{
    if (!buffer || --buffer->refs)
        return;
    if (buffer->capacity_bytes == 0) {
        destroy(buffer);
        return;
    }
    struct pool *pool = buffer->device->driver_state->pool;
    pthread_mutex_lock(&pool->lock);
    TAILQ_INSERT_HEAD(&pool->idle, buffer, link);
    pool->idle_count++;
    pool->usage.used_bytes -= buffer->capacity_bytes;
    pool->usage.idle_bytes += buffer->capacity_bytes;
    pthread_mutex_unlock(&pool->lock);
}

struct device *buffer_device(const struct buffer *buffer)
{
    return buffer->device;
}

uint64_t buffer_capacity(const struct buffer *buffer)
{
    return buffer->capacity_bytes;
}

bool buffer_has_one_holder(const struct buffer *buffer)
{
    return buffer->refs == 1;
}

void pool_set_reclaimer(struct device *device,
                        bool (*reclaim)(void *context, struct device *device), void *context)
{
    device->driver_state->pool->reclaim = reclaim;
    device->driver_state->pool->context = context;
}
