/* A thread for what must not delay jobs: it saves compiled programs and measures the devices'
 * ceilings, once nothing has run for a while. */
#pragma once

#include "daemon/jobs/profile.h"

struct caretaker {
    const struct devices *devices;
    struct profile *profiles; /* one for each device */
    atomic_bool may_measure[MAX_DEVICES];
    _Atomic uint64_t jobs, arrivals; /* under way, and ever */
    uint64_t arrivals_seen;
    const struct device *_Atomic measuring;
    _Atomic uint64_t launched_ns; /* when it last heard from that device */
    atomic_bool stopping;
    pthread_t thread;
    bool started;
};

int caretaker_start(struct caretaker *caretaker, const struct devices *devices,
                    struct profile *profiles, const struct config *config, struct gc_error *err);

/* Saves what programs it can in a few seconds. Accepts a zeroed one. */
void caretaker_stop(struct caretaker *caretaker);

/* Any thread. */
void caretaker_job_began(struct caretaker *caretaker);
void caretaker_job_ended(struct caretaker *caretaker);

const struct device *caretaker_find_hung(const struct caretaker *caretaker, uint64_t limit_ns);

/* For a job that has begun: stands aside until the device is measured, or *stop_code is set, or
 * other jobs have kept the machine busy for a while. */
void caretaker_await(struct caretaker *caretaker, const struct device *device,
                     const atomic_int *stop_code);
