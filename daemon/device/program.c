#include "daemon/device/driver.h"
#include "daemon/log.h"

#include <assert.h>
#include <inttypes.h>
#include <pthread.h>
#include <string.h>

struct entry {
    struct program key;
    cl_program built; /* NULL while some thread is compiling it */
    TAILQ_ENTRY(entry) link;
};

/* One device's compiled programs, least recently used dropped first. */
struct program_cache {
    pthread_mutex_t lock;
    pthread_cond_t compiled;
    TAILQ_HEAD(entry_list, entry) entries; /* most recently used first */
    uint64_t count, capacity;
};

void program_define_text(struct program *program, const char *name, const char *text)
{
    gc_append(program->options, sizeof program->options, " -D%s=%s", name, text);
    assert(strlen(program->options) + 1 < sizeof program->options);
}

void program_define(struct program *program, const char *name, uint64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, value);
    program_define_text(program, name, text);
}

bool program_equals(const struct program *a, const struct program *b)
{
    return a->source == b->source && a->newest_language == b->newest_language &&
           strcmp(a->options, b->options) == 0;
}

struct program_cache *program_cache_new(uint64_t capacity)
{
    struct program_cache *cache = malloc(sizeof *cache);
    if (cache) {
        *cache = (struct program_cache){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
                                        .capacity = capacity};
        TAILQ_INIT(&cache->entries);
    }
    return cache;
}

static void drop(struct program_cache *cache, struct entry *entry)
{
    TAILQ_REMOVE(&cache->entries, entry, link);
    cache->count--;
    if (entry->built)
        clReleaseProgram(entry->built);
    free(entry);
}

void program_cache_free(struct program_cache *cache)
{
    for (struct entry *entry = cache ? TAILQ_FIRST(&cache->entries) : NULL, *next; entry;
         entry = next) {
        next = TAILQ_NEXT(entry, link);
        drop(cache, entry);
    }
    free(cache);
}

static int fail_build(const struct device *device, cl_program built, cl_int status,
                      struct gc_error *err)
{
    size_t size = 0;
    cl_device_id id = device->driver_state->id;
    clGetProgramBuildInfo(built, id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    AUTO_FREE char *log = calloc(size + 1, 1);
    if (log)
        clGetProgramBuildInfo(built, id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    driver_fail("clBuildProgram", status, err);
    gc_append(err->message, sizeof err->message, ": %s", log ? log : "");
    return GC_ERR_DEVICE;
}

static int compile(const struct device *device, const struct program *program, cl_program *out,
                   struct gc_error *err)
{
    const struct driver *driver = device->driver_state;
    const char *text = program->source->text;
    cl_int status;
    cl_program built = clCreateProgramWithSource(driver->context, 1, &text, NULL, &status);
    if (!built)
        return driver_fail("clCreateProgramWithSource", status, err);

    char options[sizeof program->options + 128];
    snprintf(options, sizeof options, "-w %s -DPTX=%u -DFP64=%d -DGPU=%d%s",
             program->newest_language ? driver->newest_language : "", device->ptx_level,
             device->has_fp64, device->is_gpu, program->options);
    log_debug("%s: compiling %s %s", device->id, program->source->name, options);
    status = clBuildProgram(built, 1, &driver->id, options, NULL, NULL);
    if (status != CL_SUCCESS) {
        fail_build(device, built, status, err);
        clReleaseProgram(built);
        return GC_ERR_DEVICE;
    }
    *out = built;
    return 0;
}

/* Waits out another thread's compilation of the same program. */
static struct entry *find(struct program_cache *cache, const struct program *program)
{
    for (;;) {
        struct entry *entry;
        TAILQ_FOREACH (entry, &cache->entries, link)
            if (program_equals(&entry->key, program))
                break;
        if (!entry || entry->built)
            return entry;
        pthread_cond_wait(&cache->compiled, &cache->lock);
    }
}

/* Called with the lock, which it gives up while the compiler runs. */
static struct entry *add(const struct device *device, const struct program *program,
                         struct gc_error *err)
{
    struct program_cache *cache = device->driver_state->programs;
    struct entry *oldest = TAILQ_LAST(&cache->entries, entry_list);
    struct entry *entry = calloc(1, sizeof *entry);
    if (!entry) {
        (void)gc_fail_memory(err);
        return NULL;
    }
    entry->key = *program;
    TAILQ_INSERT_HEAD(&cache->entries, entry, link);
    if (++cache->count > cache->capacity && oldest->built)
        drop(cache, oldest);

    cl_program built = NULL;
    pthread_mutex_unlock(&cache->lock);
    compile(device, program, &built, err);
    pthread_mutex_lock(&cache->lock);
    pthread_cond_broadcast(&cache->compiled);
    entry->built = built;
    if (built)
        return entry;
    drop(cache, entry);
    return NULL;
}

int program_make_kernel(struct device *device, const struct program *program, const char *name,
                        cl_kernel *out, struct gc_error *err)
{
    struct program_cache *cache = device->driver_state->programs;
    pthread_mutex_lock(&cache->lock);
    struct entry *entry = find(cache, program);
    if (!entry)
        entry = add(device, program, err);
    cl_kernel kernel = NULL;
    if (entry) {
        TAILQ_REMOVE(&cache->entries, entry, link);
        TAILQ_INSERT_HEAD(&cache->entries, entry, link);
        cl_int status;
        kernel = clCreateKernel(entry->built, name, &status);
        if (!kernel)
            driver_fail("clCreateKernel", status, err);
    }
    pthread_mutex_unlock(&cache->lock);
    *out = kernel;
    return kernel ? 0 : err->code;
}
