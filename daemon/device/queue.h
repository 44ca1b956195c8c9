/* A profiling command queue, with its own kernel objects. It belongs to one thread. Commands run in
 * order, and the memory they use must last until queue_wait has returned. */
#pragma once

#include "daemon/device/buffer.h"
#include "daemon/device/program.h"

#define MAX_EVENTS 256

enum phase { PHASE_BUILD, PHASE_UPLOAD, PHASE_KERNEL, PHASE_DOWNLOAD, PHASE_COUNT };

/* Where the time went since the owner last zeroed it. */
struct timing {
    uint64_t phase_ns[PHASE_COUNT];
    int event_count;
    struct event {
        const char *name;
        uint64_t queued_ns, submit_ns, start_ns, end_ns; /* on the device's clock */
    } events[MAX_EVENTS];
};

void timing_clear(struct timing *timing);
void timing_take(struct timing *to, struct timing *from); /* and clears `from` */

/* One dimension is enough, and the only one that no driver limits to 65535 groups. */
struct launch {
    const struct program *program;
    const struct kernel *kernel;
    uint64_t groups, group_size;
    const void *arguments; /* the kernel's own struct */
};

struct queue;

int queue_new(struct device *device, struct queue **out, struct gc_error *err);
void queue_free(struct queue *queue); /* accepts NULL */

struct device *queue_device(const struct queue *queue);
struct timing *queue_timing(struct queue *queue);

/* A program that the driver cannot build is GC_ERR_UNSUPPORTED. */
int queue_launch(struct queue *queue, const struct launch *launch, struct gc_error *err);
int queue_write(struct queue *queue, struct buffer *to, uint64_t offset, const void *from,
                uint64_t size_bytes, struct gc_error *err);
int queue_read(struct queue *queue, void *to, const struct buffer *from, uint64_t offset,
               uint64_t size_bytes, struct gc_error *err);

int queue_copy(struct queue *queue, struct buffer *to, uint64_t to_offset,
               const struct buffer *from, uint64_t from_offset, uint64_t size_bytes,
               struct gc_error *err);

/* Sets every byte from `offset` on, for `size_bytes`, to `byte`. */
int queue_fill(struct queue *queue, struct buffer *to, uint64_t offset, uint8_t byte,
               uint64_t size_bytes, struct gc_error *err);

/* Small buffer number `slot` of those that this queue keeps in host memory, where kernels can write
 * it and queue_read needs no command. NULL if it is too small, or the driver has no such thing. */
struct buffer *queue_host_buffer(struct queue *queue, int slot, uint64_t size_bytes);

/* For self-tests. `since` is an earlier launch count, and picks the programs launched after it. A
 * program stays tested, on every queue, until it is built again; but only for jobs of up to the
 * level that was set at the time. */
void queue_set_test_level(struct queue *queue, int level);
uint64_t queue_launch_count(const struct queue *queue);
bool queue_ran_untested(const struct queue *queue, uint64_t since);
void queue_mark_tested(struct queue *queue, uint64_t since);
/* The same, for those that a self-test did not come to, such as one for extreme values. */
void queue_excuse_untested(struct queue *queue, uint64_t since);

/* The times of the commands that follow are also added to *total_ns, by the wait that ends them.
 * NULL stops that. */
void queue_meter(struct queue *queue, uint64_t *total_ns);

/* Starts the commands, without waiting for them. */
void queue_flush(struct queue *queue);

/* How long its thread has been waiting for the device. Any thread. */
uint64_t queue_stalled_ns(const struct queue *queue);

/* Waits for every command, and adds their times to the queue's timing. */
int queue_wait(struct queue *queue, struct gc_error *err);

/* A read that needs no queue of the buffer's device, for moving an array to another. It waits. */
int buffer_fetch(const struct buffer *from, uint64_t offset, void *to, uint64_t size_bytes,
                 struct gc_error *err);
