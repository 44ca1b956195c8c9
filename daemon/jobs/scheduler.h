/* Runs jobs on the devices, with a thread for each command queue. Call it from the loop thread. */
#pragma once

#include "daemon/jobs/job.h"
#include "daemon/tuning/profile.h"

struct scheduler;

/* wake(context) is called from any thread, and means that there is something to collect. */
int scheduler_new(const struct devices *devices, const struct config *config, struct store *store,
                  void (*wake)(void *context), void *context, struct scheduler **out,
                  struct gc_error *err);
void scheduler_free(struct scheduler *scheduler); /* accepts NULL; every job must be back */

/* `busy` if the device has `max_jobs` already. */
int scheduler_submit(struct scheduler *scheduler, struct job *job, uint64_t max_jobs,
                     struct gc_error *err);

/* Ends a waiting job now, and a running one after its step. Either way it is then collected. */
void scheduler_stop(struct scheduler *scheduler, struct job *job, int code);

/* The next job that has finished, or NULL. */
struct job *scheduler_collect(struct scheduler *scheduler);

/* The next running job with progress to report, or NULL. */
struct job *scheduler_progress(struct scheduler *scheduler, uint64_t *done, uint64_t *total);

/* Has the memory of arrays that have gone given back, which is too slow for the loop thread. */
void scheduler_tidy(struct scheduler *scheduler);

struct load {
    uint64_t waiting, running;
};
struct load scheduler_load(struct scheduler *scheduler, const struct device *device);
struct profile *scheduler_profile(struct scheduler *scheduler, const struct device *device);

/* A device that has kept some queue waiting for longer than this, or NULL. */
const struct device *scheduler_find_hung(struct scheduler *scheduler, uint64_t limit_ns);

/* How long a thread stays awake for more work, since waking costs as much as a small job. */
uint64_t scheduler_spin_ns(const struct scheduler *scheduler);
