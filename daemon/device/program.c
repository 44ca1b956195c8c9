#include "daemon/device/driver.h"
#include "daemon/disk.h"

#include <assert.h>
#include <inttypes.h>
#include <pthread.h>
#include <string.h>

struct entry {
    struct program key;
    cl_program built; /* NULL while some thread is compiling it */
    int tested_level;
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

static void add_option(struct program *program, struct option_value value)
{
    assert(program->option_count < MAX_BUILD_OPTIONS);
    program->options[program->option_count++] = value;
}

void program_define_text(struct program *program, struct build_option option, const char *text)
{
    add_option(program, (struct option_value){option.name, text});
}

void program_define(struct program *program, struct build_option option, uint64_t value)
{
    add_option(program, (struct option_value){option.name, .number = value});
}

struct options_text program_options(const struct program *program)
{
    struct options_text out = {""};
    for (const struct option_value *o = program->options;
         o < program->options + program->option_count; o++)
        if (o->text)
            gc_append(out.text, sizeof out.text, " -D%s=%s", o->name, o->text);
        else
            gc_append(out.text, sizeof out.text, " -D%s=%" PRIu64, o->name, o->number);
    return out;
}

static bool texts_equal(const char *a, const char *b)
{
    return a == b || (a && b && strcmp(a, b) == 0);
}

bool program_equals(const struct program *a, const struct program *b)
{
    bool equal = a->source == b->source && a->newest_language == b->newest_language &&
                 a->for_sm_90a == b->for_sm_90a && a->option_count == b->option_count;
    for (int i = 0; equal && i < a->option_count; i++) {
        const struct option_value *x = &a->options[i], *y = &b->options[i];
        equal = x->number == y->number && texts_equal(x->name, y->name) &&
                texts_equal(x->text, y->text);
    }
    return equal && texts_equal(a->generated, b->generated);
}

bool program_keep(struct program *kept, const struct program *program)
{
    *kept = *program;
    return !program->generated || (kept->generated = strdup(program->generated));
}

void program_forget(struct program *kept)
{
    free((char *)MOVE(kept->generated));
}

uint64_t program_hash(const struct program *program)
{
    const uint64_t source = checksum_text(checksum_text(0, program->source->name),
                                          program->generated ? program->generated : "");
    return checksum_text(source, program_options(program).text);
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
    program_forget(&entry->key);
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

/* The one to drop for a new one, or NULL. Generated programs get up to a quarter of the room, so
 * that a flood of them leaves the others warm. */
static struct entry *to_make_way(struct program_cache *cache, const struct program *program)
{
    struct entry *entry, *oldest_generated = NULL;
    uint64_t generated = 0;
    TAILQ_FOREACH (entry, &cache->entries, link)
        if (entry->key.generated) {
            oldest_generated = entry;
            generated++;
        }
    if (program->generated && generated >= max_u64(cache->config->programs / 4, 1))
        return oldest_generated;
    return cache->count >= cache->config->programs ? TAILQ_LAST(&cache->entries, entry_list) : NULL;
}

/* Called with the lock, which it gives up while the compiler runs. */
static struct entry *add(const struct device *device, const struct program *program,
                         struct gc_error *err)
{
    struct program_cache *cache = device->driver_state->programs;
    struct entry *oldest = to_make_way(cache, program);
    struct entry *entry = calloc(1, sizeof *entry);
    if (!entry || !program_keep(&entry->key, program)) {
        free(entry);
        (void)gc_fail_memory(err);
        return NULL;
    }
    TAILQ_INSERT_HEAD(&cache->entries, entry, link);
    cache->count++;
    if (oldest && oldest->built)
        drop(cache, oldest);

    cl_program built = NULL;
    pthread_mutex_unlock(&cache->lock);
    program_build(device, cache->config, program, &built, err);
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
            driver_fail_build("clCreateKernel", status, err);
    }
    pthread_mutex_unlock(&cache->lock);
    *out = kernel;
    return kernel ? 0 : err->code;
}

int program_tested_level(struct device *device, const struct program *program)
{
    struct program_cache *cache = device->driver_state->programs;
    pthread_mutex_lock(&cache->lock);
    const struct entry *entry = find(cache, program);
    const int level = entry ? entry->tested_level : 0;
    pthread_mutex_unlock(&cache->lock);
    return level;
}

void program_mark_tested(struct device *device, const struct program *program, int level)
{
    struct program_cache *cache = device->driver_state->programs;
    pthread_mutex_lock(&cache->lock);
    struct entry *entry = find(cache, program);
    if (entry && entry->tested_level < level)
        entry->tested_level = level;
    pthread_mutex_unlock(&cache->lock);
}

struct program_counts device_program_counts(const struct device *device)
{
    const struct driver *driver = device->driver_state;
    return (struct program_counts){driver->program_hits, driver->programs_loaded,
                                   driver->programs_compiled};
}
