/* Device memory, all of it from one budgeted pool for each device. */
#pragma once

#include "daemon/device/device.h"

struct buffer;

/* Queue threads only. The contents are whatever the last user left, so a client may only ever read
 * bytes that were written since. */
int buffer_new(struct device *device, uint64_t size_bytes, struct buffer **out,
               struct gc_error *err);

/* For measuring and testing the device, which must neither move arrays nor depend on the budget. */
int buffer_outside_budget(struct device *device, uint64_t size_bytes, struct buffer **out,
                          struct gc_error *err);

/* GPU memory that another program has exported, on a device that has a `uuid`. Any thread. */
int buffer_import(struct device *device, int fd, uint64_t size_bytes, struct buffer **out,
                  struct gc_error *err);

/* A part of `whole`, which must outlive it, from a multiple of the device's alignment. */
int buffer_part(const struct buffer *whole, uint64_t offset, uint64_t size_bytes,
                struct buffer **out, struct gc_error *err);

/* A view of aligned host memory, on a device that shares it. On success, release(owner) is called,
 * from any thread, once the driver has let go. A view is dropped on a queue thread. */
int buffer_view(struct device *device, void *host, uint64_t size_bytes, void (*release)(void *),
                void *owner, struct buffer **out, struct gc_error *err);

/* Any thread, and no command may still be using the buffer. Both accept NULL. */
struct buffer *buffer_ref(struct buffer *buffer);
void buffer_unref(struct buffer *buffer);

struct device *buffer_device(const struct buffer *buffer);
uint64_t buffer_capacity(const struct buffer *buffer); /* 0 unless it is from the pool */
bool buffer_has_one_holder(const struct buffer *buffer);

/* When the budget is spent, buffer_new calls `reclaim` until there is room or it returns false. */
void pool_set_reclaimer(struct device *device,
                        bool (*reclaim)(void *context, struct device *device), void *context);

/* Hands idle buffers past the pool's size back to the driver. Queue threads only. */
void pool_trim(struct device *device);
void pool_empty(struct device *device); /* of all that is idle */

struct pool_usage {
    uint64_t used_bytes, idle_bytes, peak_bytes;
    uint64_t hits, misses;
};
struct pool_usage pool_usage(const struct device *device);
