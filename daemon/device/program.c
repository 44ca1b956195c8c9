#include "daemon/device/driver.h"

#include <assert.h>
#include <inttypes.h>
#include <pthread.h>
#include <string.h>

struct entry {
    struct program key;
    cl_program built; /* NULL while some thread is compiling it */
    uint64_t unsaved_key;
    TAILQ_ENTRY(entry) link;
};

/* One device's compiled programs, least recently used dropped first. */
struct program_cache {
    pthread_mutex_t lock;
    pthread_cond_t compiled;
    TAILQ_HEAD(entry_list, entry) entries; /* most recently used first */
    uint64_t count;
    const struct config *config;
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
           a->for_sm_90a == b->for_sm_90a && strcmp(a->options, b->options) == 0;
}

struct program_cache *program_cache_new(const struct config *config)
{
    struct program_cache *cache = malloc(sizeof *cache);
    if (cache) {
        *cache = (struct program_cache){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
                                        .config = config};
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
    if (++cache->count > cache->config->programs && oldest->built)
        drop(cache, oldest);

    cl_program built = NULL;
    uint64_t unsaved_key = 0;
    pthread_mutex_unlock(&cache->lock);
    program_build(device, cache->config, program, &built, &unsaved_key, err);
    pthread_mutex_lock(&cache->lock);
    pthread_cond_broadcast(&cache->compiled);
    entry->built = built;
    entry->unsaved_key = unsaved_key;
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
    if (entry)
        device->driver_state->program_hits++;
    else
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

bool device_save_program(struct device *device)
{
    struct program_cache *cache = device->driver_state->programs;
    struct entry *entry, taken = {0};
    pthread_mutex_lock(&cache->lock);
    TAILQ_FOREACH (entry, &cache->entries, link)
        if (entry->unsaved_key) {
            taken = *entry;
            entry->unsaved_key = 0;
            clRetainProgram(entry->built);
            break;
        }
    pthread_mutex_unlock(&cache->lock);
    if (!taken.built)
        return false;
    program_save(cache->config, taken.built, taken.unsaved_key);
    clReleaseProgram(taken.built);
    return true;
}

struct program_counts device_program_counts(const struct device *device)
{
    const struct driver *driver = device->driver_state;
    return (struct program_counts){driver->program_hits, driver->programs_loaded,
                                   driver->programs_compiled};
}
