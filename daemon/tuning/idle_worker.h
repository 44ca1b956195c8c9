/* A thread that measures the devices' ceilings, in the gaps between jobs. */
#pragma once

#include "daemon/tuning/profile.h"

struct idle_worker {
    const struct devices *devices;
    struct profile *profiles; /* one for each device */
    atomic_bool may_measure[MAX_DEVICES];
    _Atomic uint64_t jobs, arrivals, large_arrivals; /* under way, and ever */
    uint64_t arrivals_seen, large_arrivals_seen;
    const struct device *_Atomic measuring;
    _Atomic uint64_t launched_ns; /* when it last turned to that device; 0 while it rests */
    atomic_bool stopping;
    pthread_t thread;
    bool started;
};

int idle_worker_start(struct idle_worker *idle_worker, const struct devices *devices,
                      struct profile *profiles, const struct config *config, struct gc_error *err);

void idle_worker_stop(struct idle_worker *idle_worker); /* accepts a zeroed one */

/* Any thread. A large job spoils a measurement that is under way. */
void idle_worker_job_began(struct idle_worker *idle_worker, bool is_large);
void idle_worker_job_ended(struct idle_worker *idle_worker);

const struct device *idle_worker_find_hung(const struct idle_worker *idle_worker,
                                           uint64_t limit_ns);

/* For a job that has begun: stands aside until the device is measured, or *stop_code is set, or
 * other jobs have kept the machine busy for a while. */
void idle_worker_await(struct idle_worker *idle_worker, const struct device *device,
                       const atomic_int *stop_code);
