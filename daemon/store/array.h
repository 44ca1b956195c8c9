/* A resident array. Its contents never change, so any thread may hold a reference. It has a copy on
 * each device that has used it, until that device needs the room; the last copy then moves to host
 * memory, unless there is a kept file to fall back on. */
#pragma once

#include "daemon/device/buffer.h"
#include "daemon/store/kept_file.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

/* What must grow gets this share more than it needs. */
#define GROWTH_SHARE 8

struct array {
    atomic_uint refs;
    struct gc_layout layout;
    struct store *store;

    /* Under the store's lock. */
    struct copy *copies[MAX_DEVICES];
    TAILQ_ENTRY(array) links[MAX_DEVICES]; /* for each copy */
    SLIST_ENTRY(array) dead_link;
    void *spilled; /* at most one of these two is set, and it lasts as long as the array */
    struct kept_file *file;
};

struct store {
    pthread_mutex_t lock, moving;
    TAILQ_HEAD(, array) on_device[MAX_DEVICES];         /* least recently used first */
    TAILQ_HEAD(, prepared_entry) prepared[MAX_DEVICES]; /* likewise */
    SLIST_HEAD(, array) dead;
    uint64_t spill_limit_bytes;
    _Atomic uint64_t spilled_bytes, evictions, eviction_checks;
};

void store_init(struct store *store, const struct devices *devices, uint64_t spill_limit_bytes);

/* Frees the host memory of arrays that have gone, which is too slow for the loop thread. */
void store_tidy(struct store *store);

/* Takes its own reference to `buffer`, which is NULL if a file follows. NULL when out of memory. */
struct array *array_new(struct store *store, const struct gc_layout *layout, struct buffer *buffer);
struct array *array_ref(struct array *array);
void array_unref(struct array *array); /* accepts NULL */

/* The array's buffer on that device, if that has room for `size_bytes` in all and no other array
 * has taken it. The room is then the caller's to fill, and so is a reference. */
struct buffer *array_claim_room(struct array *array, const struct device *device,
                                uint64_t size_bytes);

/* As array_new, for the rows of `old` and more after them. What was prepared from those goes on. */
struct array *array_extend(struct array *old, const struct gc_layout *layout,
                           struct buffer *buffer);

/* Takes over a file of the same contents, unless it has something to fall back on already. */
bool array_adopt_file(struct array *array, struct kept_file *file);

const struct kept_file *array_file(const struct array *array); /* NULL if it has none */

/* Its file, if the bytes are nowhere else. That lets a caller read them a step at a time. */
const struct kept_file *array_only_file(const struct array *array);

/* A reference to the copy on that device, or NULL. */
struct buffer *array_copy_on(struct array *array, const struct device *device);
bool array_add_copy(struct array *array, struct buffer *buffer); /* false when out of memory */

bool array_is_on(const struct array *array, const struct device *device);

/* The bytes from `offset` on, a multiple of KEPT_BLOCK_BYTES, in host memory. If they had to be
 * fetched, which waits, the caller frees *fetched. */
const void *array_bytes(struct array *array, uint64_t offset, void **fetched, struct gc_error *err);
