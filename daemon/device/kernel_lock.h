/* Keeps a kernel on one queue at a time, unless every launch of it in flight is the same.
 *
 * PoCL before 7.0 aborts (`found->ref_count > 0`) if a kernel is in flight twice with grids of
 * different sizes: it loads the kernel again for the larger, and then releases the wrong copy. This
 * can go with support for those versions.
 *
 * Kernels share 64 locks, so a set of them is one word. Waiters are served in order of arrival. */
#pragma once

#include "daemon/device/program.h"

#include <pthread.h>

struct grid {
    const struct kernel *kernel;
    uint64_t groups, group_size;
};

struct kernel_locks {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    struct kernel_lock {
        uint32_t holders, next_ticket, serving;
        struct grid
            grid; /* of all that the holders have launched; zeros once there have been two */
    } each[64];
};

void kernel_locks_init(struct kernel_locks *locks);

/* The set that has only this kernel's lock. */
uint64_t kernel_lock_of(const struct program *program, const struct kernel *kernel);

/* Whether the caller may launch that grid now, in which case it holds the lock. */
bool kernel_lock_try(struct kernel_locks *locks, uint64_t lock, struct grid grid, bool is_held);

/* Only a thread that holds none may wait for one, so there is no deadlock. */
void kernel_lock_wait(struct kernel_locks *locks, uint64_t lock, struct grid grid);

void kernel_locks_release(struct kernel_locks *locks, uint64_t set);
