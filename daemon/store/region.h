/* A client's memfd or GPU memory, mapped for as long as anything refers to it. Mapping, pinning and
 * dropping the last reference take milliseconds, so they stay off the loop thread. */
#pragma once

#include "daemon/device/buffer.h"
#include "daemon/device/pin.h"

#include <pthread.h>
#include <stdatomic.h>

/* Regions are pinned in pieces, and no one transfer may cross from a piece into the next. */
#define REGION_PIECE_BYTES (256 * MIB)

static inline uint64_t region_span(uint64_t offset, uint64_t wanted_bytes)
{
    return min_u64(wanted_bytes, REGION_PIECE_BYTES - offset % REGION_PIECE_BYTES);
}

struct region {
    atomic_uint refs;
    int fd; /* -1 once mapped */
    char *base;
    struct device *device; /* if it is a GPU's memory; and then it has `memory`, and no `base` */
    struct buffer *memory;
    uint64_t size_bytes;
    bool writable;
    pthread_mutex_t lock;
    struct piece {
        bool tried;
        struct pin *pin;
    } (*pieces)[MAX_DEVICES];
};

/* Checks the descriptor and takes it, even on failure. Quick. */
int region_new(int fd, struct region **out, struct gc_error *err);
/* The same with a memfd of its own, for a client that cannot send one. */
int region_of_size(uint64_t size_bytes, struct region **out, struct gc_error *err);
/* The same for a descriptor of that device's memory, which is checked as it is mapped. */
int region_on_device(int fd, struct device *device, uint64_t size_bytes, struct region **out,
                     struct gc_error *err);
int region_map(struct region *region, struct gc_error *err);

struct region *region_ref(struct region *region);
void region_unref(void *region); /* accepts NULL; untyped, to serve as a callback */

/* Pins the piece that holds `offset`, the first time that the device asks. */
void region_pin(struct region *region, struct device *device, uint64_t offset);
