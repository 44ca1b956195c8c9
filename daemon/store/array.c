#include "daemon/device/queue.h"
#include "daemon/store/copy.h"

/* These three need the lock. */
static void share_copy(struct array *array, struct copy *copy)
{
    const int index = buffer_device(copy->buffer)->index;
    array->copies[index] = copy;
    copy->arrays++;
    TAILQ_INSERT_TAIL(&array->store->on_device[index], array, links[index]);
}

/* False when out of memory. */
static bool add_copy(struct array *array, struct buffer *buffer)
{
    if (array->copies[buffer_device(buffer)->index])
        return true;
    struct copy *copy = malloc(sizeof *copy);
    if (copy) {
        *copy = (struct copy){buffer_ref(buffer), .used_bytes = gc_layout_bytes(&array->layout)};
        share_copy(array, copy);
    }
    return copy != NULL;
}

static void remove_copy(struct array *array, int index)
{
    struct copy *copy = MOVE(array->copies[index]);
    if (!copy)
        return;
    TAILQ_REMOVE(&array->store->on_device[index], array, links[index]);
    if (--copy->arrays > 0)
        return;
    prepared_drop_all(array->store, copy);
    buffer_unref(copy->buffer);
    free(copy);
}

struct array *array_new(struct store *store, const struct gc_layout *layout, struct buffer *buffer)
{
    AUTO_FREE struct array *array = malloc(sizeof *array);
    if (!array)
        return NULL;
    *array = (struct array){.refs = 1, .layout = *layout, .store = store};
    return !buffer || array_add_copy(array, buffer) ? MOVE(array) : NULL;
}

/* With the lock: whether rows that follow the array's in that copy would be the first to. */
static bool is_longest(const struct array *array, const struct copy *copy)
{
    return copy && !array->layout.column_major &&
           copy->used_bytes == gc_layout_bytes(&array->layout);
}

struct buffer *array_claim_room(struct array *array, const struct device *device,
                                uint64_t size_bytes)
{
    struct buffer *buffer = NULL;
    pthread_mutex_lock(&array->store->lock);
    struct copy *copy = array->copies[device->index];
    if (is_longest(array, copy) && size_bytes <= buffer_capacity(copy->buffer)) {
        copy->used_bytes = size_bytes;
        buffer = buffer_ref(copy->buffer);
    }
    pthread_mutex_unlock(&array->store->lock);
    return buffer;
}

struct array *array_extend(struct array *old, const struct gc_layout *layout, struct buffer *buffer)
{
    AUTO_FREE struct array *array = array_new(old->store, layout, NULL);
    if (!array)
        return NULL;
    const int index = buffer_device(buffer)->index;
    pthread_mutex_lock(&old->store->lock);
    struct copy *copy = old->copies[index];
    if (copy && copy->buffer == buffer) {
        share_copy(array, copy);
    } else if (add_copy(array, buffer) && is_longest(old, copy)) {
        copy->used_bytes = UINT64_MAX; /* or other rows could go into the same prepared buffers */
        prepared_move_all(array->copies[index], copy);
    }
    const bool has_copy = array->copies[index] != NULL;
    pthread_mutex_unlock(&old->store->lock);
    return has_copy ? MOVE(array) : NULL;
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
    struct buffer *copy = array->copies[index] ? buffer_ref(array->copies[index]->buffer) : NULL;
    if (copy) {
        TAILQ_REMOVE(&store->on_device[index], array, links[index]);
        TAILQ_INSERT_TAIL(&store->on_device[index], array, links[index]);
    }
    pthread_mutex_unlock(&store->lock);
    return copy;
}

bool array_add_copy(struct array *array, struct buffer *buffer)
{
    pthread_mutex_lock(&array->store->lock);
    const bool has_copy = add_copy(array, buffer);
    pthread_mutex_unlock(&array->store->lock);
    return has_copy;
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
        if (array->copies[i] && buffer_device(array->copies[i]->buffer) != device)
            return array->copies[i]->buffer;
    return NULL;
}

const struct kept_file *array_file(const struct array *array)
{
    pthread_mutex_lock(&array->store->lock);
    const struct kept_file *file = array->file;
    pthread_mutex_unlock(&array->store->lock);
    return file;
}

const struct kept_file *array_only_file(const struct array *array)
{
    pthread_mutex_lock(&array->store->lock);
    const struct kept_file *file = copy_besides(array, NULL) ? NULL : array->file;
    pthread_mutex_unlock(&array->store->lock);
    return file;
}

const void *array_bytes(struct array *array, uint64_t offset, void **fetched, struct gc_error *err)
{
    pthread_mutex_lock(&array->store->lock);
    const char *spilled = array->spilled;
    const struct kept_file *file = array->file;
    struct buffer *copy = spilled ? NULL : buffer_ref(copy_besides(array, NULL));
    pthread_mutex_unlock(&array->store->lock);
    if (spilled)
        return spilled + offset;
    const uint64_t size_bytes = gc_layout_bytes(&array->layout) - offset;
    *fetched = malloc(max_u64(size_bytes, 1));
    const int rc = !*fetched ? gc_fail_memory(err)
                   : copy    ? buffer_fetch(copy, offset, *fetched, size_bytes, err)
                             : kept_file_read(file, offset, size_bytes, *fetched, err);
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
        if (buffer_has_one_holder(array->copies[device->index]->buffer) &&
            (is_elsewhere(array, device) ||
             store->spilled_bytes + gc_layout_bytes(&array->layout) <= store->spill_limit_bytes))
            break;
    }
    return array;
}

/* Only a holder of `moving` takes copies away, so one that it has seen stays. */
static bool evict_array(struct store *store, struct device *device)
{
    pthread_mutex_lock(&store->moving);
    pthread_mutex_lock(&store->lock);
    struct array *array = find_idle(store, device);
    bool is_safe = array && is_elsewhere(array_ref(array), device);
    pthread_mutex_unlock(&store->lock);

    AUTO_FREE void *fetched = NULL;
    struct gc_error err;
    if (array && !is_safe)
        is_safe = array_bytes(array, 0, &fetched, &err) != NULL;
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

static bool evict(void *context, struct device *device)
{
    struct store *store = context;
    pthread_mutex_lock(&store->lock);
    const bool is_freed = prepared_evict(store, device);
    pthread_mutex_unlock(&store->lock);
    return is_freed || evict_array(store, device);
}

void store_init(struct store *store, const struct devices *devices, uint64_t spill_limit_bytes)
{
    *store = (struct store){PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP, PTHREAD_MUTEX_INITIALIZER,
                            .spill_limit_bytes = spill_limit_bytes};
    for (int i = 0; i < MAX_DEVICES; i++) {
        TAILQ_INIT(&store->on_device[i]);
        TAILQ_INIT(&store->prepared[i]);
    }
    for (int i = 0; i < devices->count; i++)
        pool_set_reclaimer(devices->list[i], evict, store);
}
