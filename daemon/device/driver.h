/* What the files of daemon/device/ share. Nothing outside it includes OpenCL's headers. */
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "daemon/device/buffer.h"
#include "daemon/device/kernel_lock.h"

#include <stdatomic.h>
#include <sys/queue.h>

struct driver {
    cl_device_id id;
    cl_context context;
    cl_command_queue housekeeping; /* for pinning, which belongs to no job */
    const char *newest_language;   /* a -cl-std option, or "" */
    bool pins_host_memory;         /* others may keep a copy of it instead */
    /* From cl_nv_create_buffer, or NULL. */
    cl_mem (*create_buffer_nv)(cl_context, cl_mem_flags, cl_bitfield, size_t, void *, cl_int *);
    /* PoCL keeps what it compiles in a cache of its own. Asked for a binary, it would compile every
     * kernel again, and start none of any program meanwhile. */
    bool keeps_binaries;
    bool needs_kernel_locks;
    struct kernel_locks kernel_locks;
    struct pool *pool;
    struct program_cache *programs;
    _Atomic uint64_t program_hits, programs_loaded, programs_compiled;
    atomic_bool lost;
};

struct buffer {
    atomic_uint refs;
    struct device *device;
    cl_mem mem;
    uint64_t capacity_bytes; /* 0 for one that is not the pool's */
    cl_mem whole;            /* if it is a part: of what, and from where */
    uint64_t offset;
    char *host; /* where it is mapped, if it is from buffer_in_host */
    TAILQ_ENTRY(buffer) link;
};

/* Words a failed call, with its status by name. */
int driver_fail(const char *call, cl_int status, struct gc_error *err);

/* The same for a step of a build. Unless it failed for want of resources, the program is
 * GC_ERR_UNSUPPORTED. */
int driver_fail_build(const char *call, cl_int status, struct gc_error *err);

/* Host memory that a GPU's kernels reach over the bus. NULL where the driver offers none. */
struct buffer *buffer_in_host(struct device *device, uint64_t size_bytes);

struct pool *pool_new(uint64_t idle_limit_bytes);
void pool_free(struct pool *pool); /* accepts NULL */

struct program_cache *program_cache_new(const struct config *config);
void program_cache_free(struct program_cache *cache); /* accepts NULL */

/* Compiles on a miss. The caller releases *out, which keeps its program alive past eviction. */
int program_make_kernel(struct device *device, const struct program *program, const char *name,
                        cl_kernel *out, struct gc_error *err);

int program_tested_level(struct device *device, const struct program *program);
void program_mark_tested(struct device *device, const struct program *program, int level);

/* Builds a program, from the cache folder if it is there. If not, it is stored there. */
int program_build(const struct device *device, const struct config *config,
                  const struct program *program, cl_program *out, struct gc_error *err);
