/* What the files of daemon/device/ share. Nothing outside it includes OpenCL's headers. */
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "daemon/device/buffer.h"
#include "daemon/device/program.h"

#include <stdatomic.h>
#include <sys/queue.h>

struct driver {
    cl_device_id id;
    cl_context context;
    cl_command_queue housekeeping; /* for pinning, which belongs to no job */
    const char *newest_language;   /* a -cl-std option, or "" */
    /* From cl_nv_create_buffer, or NULL. */
    cl_mem (*create_buffer_nv)(cl_context, cl_mem_flags, cl_bitfield, size_t, void *, cl_int *);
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
    char *host;              /* where it is mapped, if it is from buffer_in_host */
    TAILQ_ENTRY(buffer) link;
};

/* Words a failed call, with its status by name. */
int driver_fail(const char *call, cl_int status, struct gc_error *err);

/* Host memory that a GPU's kernels reach over the bus. NULL where the driver offers none. */
struct buffer *buffer_in_host(struct device *device, uint64_t size_bytes);

struct pool *pool_new(uint64_t idle_limit_bytes);
void pool_free(struct pool *pool); /* accepts NULL */

struct program_cache *program_cache_new(const struct config *config);
void program_cache_free(struct program_cache *cache); /* accepts NULL */

/* Compiles on a miss. The caller releases *out, which keeps its program alive past eviction. */
int program_make_kernel(struct device *device, const struct program *program, const char *name,
                        cl_kernel *out, struct gc_error *err);

/* Builds a program, from its binary on disk if there is one. If not, and it should be saved there,
 * *unsaved_key is not 0. */
int program_build(const struct device *device, const struct config *config,
                  const struct program *program, cl_program *out, uint64_t *unsaved_key,
                  struct gc_error *err);
void program_save(const struct config *config, cl_program built, uint64_t key);
