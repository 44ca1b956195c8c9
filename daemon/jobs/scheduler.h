/* Runs jobs on the devices, with a thread for each command queue. Call it from the loop thread. */
#pragma once

#include "daemon/jobs/job.h"
#include "daemon/jobs/trust.h"

struct scheduler;

/* wake(context) is called from any thread, and means that there is something to collect. */
int scheduler_new(const struct devices *devices, const struct config *config,
                  void (*wake)(void *context), void *context, struct scheduler **out,
                  struct gc_error *err);
void scheduler_free(struct scheduler *scheduler); /* accepts NULL; every job must be back */

int scheduler_submit(struct scheduler *scheduler, struct job *job, struct gc_error *err);

/* Ends a waiting job now, and a running one after its step. Either way it is then collected. */
void scheduler_stop(struct scheduler *scheduler, struct job *job, int code);

/* The next job that has finished, or NULL. */
struct job *scheduler_collect(struct scheduler *scheduler);

/* The next running job with progress to report, or NULL. */
struct job *scheduler_progress(struct scheduler *scheduler, uint64_t *done, uint64_t *total);

/* Has each device give back the idle memory that is past its pool's size. */
void scheduler_tidy(struct scheduler *scheduler);

/* Jobs waiting for the device, or running on it. */
uint64_t scheduler_load(struct scheduler *scheduler, const struct device *device);
const struct trust *scheduler_trust(const struct scheduler *scheduler, const struct device *device);
