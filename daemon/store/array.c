#include "daemon/store/array.h"

#include "daemon/device/queue.h"

#include <sys/mman.h>

struct array *array_new(struct store *store, const struct gc_layout *layout, struct buffer *buffer)
{
    struct array *array = malloc(sizeof *array);
    if (!array)
        return NULL;
    *array = (struct array){.refs = 1, .layout = *layout, .store = store};
    if (buffer)
        array->copies[buffer_device(buffer)->index] = buffer_ref(buffer);
    pthread_mutex_lock(&store->lock);
    TAILQ_INSERT_TAIL(&store->arrays, array, link);
    pthread_mutex_unlock(&store->lock);
    return array;
}

struct array *array_ref(struct array *array)
{
    array->refs++;
    return array;
}

void array_unref(struct array *array)
{
    if (!array)
        return;
    struct store *store = array->store;
    pthread_mutex_lock(&store->lock); /* so that eviction never picks one that is on its way out */
    if (--array->refs == 0) {
        TAILQ_REMOVE(&store->arrays, array, link);
        for (int i = 0; i < MAX_DEVICES; i++)
            buffer_unref(array->copies[i]);
        store->spilled_bytes -= array->spilled ? gc_layout_bytes(&array->layout) : 0;
        if (array->host)
            TAILQ_INSERT_TAIL(&store->dead, array, link);
        else
            free(array);
    }
    pthread_mutex_unlock(&store->lock);
}

void store_tidy(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    struct array *dead = TAILQ_FIRST(&store->dead);
    TAILQ_INIT(&store->dead);
    pthread_mutex_unlock(&store->lock);
    for (struct array *next; dead; dead = next) {
        next = TAILQ_NEXT(dead, link);
        if (dead->file.iov_base)
            munmap(dead->file.iov_base, dead->file.iov_len);
        free(dead->spilled);
        free(dead);
    }
}

void array_adopt_file(struct array *array, struct iovec file, const void *data)
{
    pthread_mutex_lock(&array->store->lock);
    const bool wanted = !array->host;
    if (wanted) {
        array->file = file;
        array->host = data;
    }
    pthread_mutex_unlock(&array->store->lock);
    if (!wanted)
        munmap(file.iov_base, file.iov_len);
}

struct buffer *array_copy_on(struct array *array, const struct device *device)
{
    struct store *store = array->store;
    pthread_mutex_lock(&store->lock);
    struct buffer *copy = buffer_ref(array->copies[device->index]);
    TAILQ_REMOVE(&store->arrays, array, link);
    TAILQ_INSERT_TAIL(&store->arrays, array, link);
    pthread_mutex_unlock(&store->lock);
    return copy;
}

void array_add_copy(struct array *array, struct buffer *buffer)
{
    struct buffer **slot = &array->copies[buffer_device(buffer)->index];
    pthread_mutex_lock(&array->store->lock);
    if (!*slot)
        *slot = buffer_ref(buffer);
    pthread_mutex_unlock(&array->store->lock);
}

bool array_is_on(const struct array *array, const struct device *device)
{
    pthread_mutex_lock(&array->store->lock);
    const bool is_on = array->copies[device->index] != NULL;
    pthread_mutex_unlock(&array->store->lock);
    return is_on;
}

/* With the lock. */
static struct buffer *copy_besides(const struct array *array, const struct device *device)
{
    for (int i = 0; i < MAX_DEVICES; i++)
        if (array->copies[i] && buffer_device(array->copies[i]) != device)
            return array->copies[i];
    return NULL;
}

const void *array_bytes(struct array *array, void **fetched, struct gc_error *err)
{
    pthread_mutex_lock(&array->store->lock);
    const void *host = array->host;
    struct buffer *copy = host ? NULL : buffer_ref(copy_besides(array, NULL));
    pthread_mutex_unlock(&array->store->lock);
    if (host)
        return host;
    const uint64_t size_bytes = gc_layout_bytes(&array->layout);
    *fetched = malloc(max_u64(size_bytes, 1));
    const int rc = *fetched ? buffer_fetch(copy, *fetched, size_bytes, err) : gc_fail_memory(err);
    buffer_unref(copy);
    return rc < 0 ? NULL : *fetched;
}

/* With the lock: the least recently used array whose copy no job is using, and that can go. */
static struct array *find_idle(const struct store *store, const struct device *device)
{
    struct array *array;
    TAILQ_FOREACH (array, &store->arrays, link) {
        const struct buffer *copy = array->copies[device->index];
        if (copy && buffer_has_one_holder(copy) &&
            (array->host || copy_besides(array, device) ||
             store->spilled_bytes + gc_layout_bytes(&array->layout) <= store->spill_limit_bytes))
            break;
    }
    return array;
}

/* Only a holder of `moving` takes copies away, so one that it has seen stays. */
static bool evict(void *context, struct device *device)
{
    struct store *store = context;
    pthread_mutex_lock(&store->moving);
    pthread_mutex_lock(&store->lock);
    struct array *array = find_idle(store, device);
    bool is_safe = array && (array_ref(array)->host || copy_besides(array, device));
    pthread_mutex_unlock(&store->lock);

    AUTO_FREE void *fetched = NULL;
    struct gc_error err;
    if (array && !is_safe)
        is_safe = array_bytes(array, &fetched, &err) != NULL;
    if (is_safe) {
        pthread_mutex_lock(&store->lock);
        if (fetched && !array->host) {
            array->host = array->spilled = MOVE(fetched);
            store->spilled_bytes += gc_layout_bytes(&array->layout);
        }
        buffer_unref(MOVE(array->copies[device->index]));
        store->evictions++;
        pthread_mutex_unlock(&store->lock);
    }
    pthread_mutex_unlock(&store->moving);
    array_unref(array);
    return is_safe;
}

void store_init(struct store *store, const struct devices *devices, uint64_t spill_limit_bytes)
{
    *store = (struct store){PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP, PTHREAD_MUTEX_INITIALIZER,
                            .spill_limit_bytes = spill_limit_bytes};
    TAILQ_INIT(&store->arrays);
    TAILQ_INIT(&store->dead);
    for (int i = 0; i < devices->count; i++)
        pool_set_reclaimer(devices->list[i], evict, store);
}
