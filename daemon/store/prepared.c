#include "daemon/store/copy.h"

/* A copy has few, but one for each way in which jobs may ask. */
#define MOST_FOR_A_COPY 16

struct prepared_entry {
    struct prepared record;
    int device_index;
    LIST_ENTRY(prepared_entry) link;      /* most recently left first */
    TAILQ_ENTRY(prepared_entry) use_link; /* in the store */
};

static uint64_t size_of(const struct prepared *record)
{
    uint64_t bytes = 0;
    for (int i = 0; i < MAX_PREPARED_BUFFERS; i++)
        bytes += record->buffers[i] ? buffer_capacity(record->buffers[i]) : 0;
    return bytes;
}

static void drop(struct store *store, struct prepared_entry *entry)
{
    LIST_REMOVE(entry, link);
    TAILQ_REMOVE(&store->prepared[entry->device_index], entry, use_link);
    for (int i = 0; i < MAX_PREPARED_BUFFERS; i++)
        buffer_unref(entry->record.buffers[i]);
    free(entry);
}

void prepared_drop_all(struct store *store, struct copy *copy)
{
    for (struct prepared_entry *entry = LIST_FIRST(&copy->prepared), *next; entry; entry = next) {
        next = LIST_NEXT(entry, link);
        drop(store, entry);
    }
}

void prepared_move_all(struct copy *to, struct copy *from)
{
    for (struct prepared_entry *entry; (entry = LIST_FIRST(&from->prepared));) {
        LIST_REMOVE(entry, link);
        LIST_INSERT_HEAD(&to->prepared, entry, link);
    }
}

bool prepared_evict(struct store *store, const struct device *device)
{
    struct prepared_entry *entry;
    TAILQ_FOREACH (entry, &store->prepared[device->index], use_link)
        if (entry->record.buffers[0] && buffer_has_one_holder(entry->record.buffers[0])) {
            drop(store, entry);
            return true;
        }
    return false;
}

/* A job may have the array in a buffer that is not its copy, or is no longer. */
static struct copy *copy_of(const struct array *array, const struct buffer *source)
{
    struct copy *copy = array->copies[buffer_device(source)->index];
    return copy && copy->buffer == source ? copy : NULL;
}

static struct prepared_entry *find(const struct copy *copy, struct prepared_key key)
{
    struct prepared_entry *entry = copy ? LIST_FIRST(&copy->prepared) : NULL;
    while (entry && memcmp(&entry->record.key, &key, sizeof key) != 0)
        entry = LIST_NEXT(entry, link);
    return entry;
}

static struct prepared with_references(const struct prepared *record)
{
    for (int i = 0; i < MAX_PREPARED_BUFFERS; i++)
        buffer_ref(record->buffers[i]);
    return *record;
}

bool prepared_find(struct array *array, const struct buffer *source, struct prepared_key key,
                   struct prepared *out)
{
    struct store *store = array->store;
    pthread_mutex_lock(&store->lock);
    struct prepared_entry *entry = find(copy_of(array, source), key);
    if (entry) {
        *out = with_references(&entry->record);
        TAILQ_REMOVE(&store->prepared[entry->device_index], entry, use_link);
        TAILQ_INSERT_TAIL(&store->prepared[entry->device_index], entry, use_link);
    }
    pthread_mutex_unlock(&store->lock);
    return entry != NULL;
}

static bool is_crowded_out(const struct copy *copy, const struct prepared *record,
                           uint64_t most_bytes)
{
    uint64_t smaller_bytes = 0;
    const struct prepared_entry *entry;
    LIST_FOREACH (entry, &copy->prepared, link) {
        const struct prepared *other = &entry->record;
        if (other->key.purpose == record->key.purpose && other->key.form != record->key.form &&
            2 * size_of(other) < size_of(record))
            smaller_bytes += size_of(other);
    }
    return smaller_bytes > 0 && smaller_bytes + size_of(record) > most_bytes;
}

static void make_way(struct store *store, struct copy *copy, const struct prepared *record,
                     uint64_t most_bytes)
{
    uint64_t bytes = size_of(record), count = 1;
    for (struct prepared_entry *entry = LIST_FIRST(&copy->prepared), *next; entry; entry = next) {
        next = LIST_NEXT(entry, link);
        const bool competes = entry->record.key.purpose == record->key.purpose && bytes > 0;
        const uint64_t size = competes ? size_of(&entry->record) : 0;
        if (++count > MOST_FOR_A_COPY || (size > 0 && bytes + size > most_bytes))
            drop(store, entry);
        else
            bytes += size;
    }
}

void prepared_leave(struct array *array, const struct buffer *source, const struct prepared *record,
                    uint64_t most_bytes)
{
    struct store *store = array->store;
    AUTO_FREE struct prepared_entry *entry = malloc(sizeof *entry);
    pthread_mutex_lock(&store->lock);
    struct copy *copy = copy_of(array, source);
    struct prepared_entry *old = find(copy, record->key);
    if (entry && copy && (!old || old->record.rows <= record->rows) &&
        !is_crowded_out(copy, record, most_bytes)) {
        *entry = (struct prepared_entry){with_references(record), buffer_device(source)->index};
        if (old)
            drop(store, old);
        make_way(store, copy, record, most_bytes);
        LIST_INSERT_HEAD(&copy->prepared, entry, link);
        TAILQ_INSERT_TAIL(&store->prepared[entry->device_index], entry, use_link);
        entry = NULL;
    }
    pthread_mutex_unlock(&store->lock);
}

uint64_t prepared_bytes(const struct array *array)
{
    uint64_t bytes = 0;
    const struct prepared_entry *entry;
    pthread_mutex_lock(&array->store->lock);
    for (int i = 0; i < MAX_DEVICES; i++)
        if (array->copies[i])
            LIST_FOREACH (entry, &array->copies[i]->prepared, link)
                bytes += size_of(&entry->record);
    pthread_mutex_unlock(&array->store->lock);
    return bytes;
}
