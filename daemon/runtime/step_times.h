/* How long steps really took on one device, by a key that stands for a loop and its shapes. A key
 * may be forgotten at any time. Any thread. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

struct step_time {
    uint64_t key;
    double slowness;   /* a step's time over its estimate; 0 if none has been timed */
    double granule_ns; /* the time of the shortest possible step; 0 if that has not been timed */
};

struct step_times {
    pthread_mutex_t lock;
    struct step_time entries[4096];
};

/* One step, as it ran. */
struct timed_step {
    uint64_t key; /* 0 for none */
    double estimate_ns;
    uint64_t took_ns;
    bool is_one_granule;
    bool is_open; /* more commands may be added to it */
};

/* Until a loop has been timed, the device is taken to be this much slower than the estimate. */
#define UNTIMED_SLOWNESS 8

void step_times_init(struct step_times *times);
struct step_time step_times_find(struct step_times *times, uint64_t key);
void step_times_add(struct step_times *times, const struct timed_step *step);

/* Adds a value to a key, which is never 0. */
static inline uint64_t step_key_add(uint64_t key, uint64_t value)
{
    key = (key ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return (key ^ key >> 29) | UINT64_C(1) << 63;
}
