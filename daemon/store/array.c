#include "daemon/store/array.h"

#include "daemon/device/queue.h"

/* These two need the lock. */
static void add_copy(struct array *array, struct buffer *buffer)
{
    const int index = buffer_device(buffer)->index;
    if (array->copies[index])
        return;
    array->copies[index] = buffer_ref(buffer);
    TAILQ_INSERT_TAIL(&array->store->on_device[index], array, links[index]);
}

static void remove_copy(struct array *array, int index)
{
    if (!array->copies[index])
        return;
    TAILQ_REMOVE(&array->store->on_device[index], array, links[index]);
    buffer_unref(MOVE(array->copies[index]));
}

struct array *array_new(struct store *store, const struct gc_layout *layout, struct buffer *buffer)
{
    struct array *array = malloc(sizeof *array);
    if (!array)
        return NULL;
    *array = (struct array){.refs = 1, .layout = *layout, .store = store};
    if (buffer)
        array_add_copy(array, buffer);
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
        for (int i = 0; i < MAX_DEVICES; i++)
            remove_copy(array, i);
        store->spilled_bytes -= array->spilled ? gc_layout_bytes(&array->layout) : 0;
        if (array->spilled || array->file)
            SLIST_INSERT_HEAD(&store->dead, array, dead_link);
        else
            free(array);
    }
    pthread_mutex_unlock(&store->lock);
}

void store_tidy(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    struct array *dead = SLIST_FIRST(&store->dead);
    SLIST_INIT(&store->dead);
    pthread_mutex_unlock(&store->lock);
    for (struct array *next; dead; dead = next) {
        next = SLIST_NEXT(dead, dead_link);
        kept_file_close(dead->file);
        free(dead->spilled);
        free(dead);
    }
}

bool array_adopt_file(struct array *array, struct kept_file *file)
{
    pthread_mutex_lock(&array->store->lock);
    const bool wanted = !array->spilled && !array->file;
    if (wanted)
        array->file = file;
    pthread_mutex_unlock(&array->store->lock);
    return wanted;
}

struct buffer *array_copy_on(struct array *array, const struct device *device)
{
    struct store *store = array->store;
    const int index = device->index;
    pthread_mutex_lock(&store->lock);
    struct buffer *copy = buffer_ref(array->copies[index]);
    if (copy) {
        TAILQ_REMOVE(&store->on_device[index], array, links[index]);
        TAILQ_INSERT_TAIL(&store->on_device[index], array, links[index]);
    }
    pthread_mutex_unlock(&store->lock);
    return copy;
}

void array_add_copy(struct array *array, struct buffer *buffer)
{
    pthread_mutex_lock(&array->store->lock);
    add_copy(array, buffer);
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

const struct kept_file *array_only_file(const struct array *array)
{
    pthread_mutex_lock(&array->store->lock);
    const struct kept_file *file = copy_besides(array, NULL) ? NULL : array->file;
    pthread_mutex_unlock(&array->store->lock);
    return file;
}

const void *array_bytes(struct array *array, void **fetched, struct gc_error *err)
{
    pthread_mutex_lock(&array->store->lock);
    const void *spilled = array->spilled;
    const struct kept_file *file = array->file;
    struct buffer *copy = spilled ? NULL : buffer_ref(copy_besides(array, NULL));
    pthread_mutex_unlock(&array->store->lock);
    if (spilled)
        return spilled;
    const uint64_t size_bytes = gc_layout_bytes(&array->layout);
    *fetched = malloc(max_u64(size_bytes, 1));
    const int rc = !*fetched ? gc_fail_memory(err)
                   : copy    ? buffer_fetch(copy, *fetched, size_bytes, err)
                             : kept_file_read(file, 0, size_bytes, *fetched, err);
    buffer_unref(copy);
    return rc < 0 ? NULL : *fetched;
}

/* With the lock. */
static bool is_elsewhere(const struct array *array, const struct device *device)
{
    return array->spilled || array->file || copy_besides(array, device);
}

/* With the lock: the least recently used array whose copy no job is using, and that can go. */
static struct array *find_idle(struct store *store, const struct device *device)
{
    struct array *array;
    TAILQ_FOREACH (array, &store->on_device[device->index], links[device->index]) {
        store->eviction_checks++;
        if (buffer_has_one_holder(array->copies[device->index]) &&
            (is_elsewhere(array, device) ||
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
    bool is_safe = array && is_elsewhere(array_ref(array), device);
    pthread_mutex_unlock(&store->lock);

    AUTO_FREE void *fetched = NULL;
    struct gc_error err;
    if (array && !is_safe)
        is_safe = array_bytes(array, &fetched, &err) != NULL;
    if (is_safe) {
        pthread_mutex_lock(&store->lock);
        if (fetched && !array->file) {
            array->spilled = MOVE(fetched);
            store->spilled_bytes += gc_layout_bytes(&array->layout);
        }
        remove_copy(array, device->index);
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
    for (int i = 0; i < MAX_DEVICES; i++)
        TAILQ_INIT(&store->on_device[i]);
    for (int i = 0; i < devices->count; i++)
        pool_set_reclaimer(devices->list[i], evict, store);
}
