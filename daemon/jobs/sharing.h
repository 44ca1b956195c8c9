/* How jobs share a device: which may start beside those that run, and which give way. All but the
 * first are called with the scheduler's lock. */
#pragma once

#include "daemon/jobs/device_scheduler.h"

/* By the job's shapes alone. */
enum weight sharing_weigh(const struct device_scheduler *ds, const struct job *job);

/* Takes the job that starts next out of the queue. NULL if none may. */
struct job *sharing_next(struct device_scheduler *ds);

/* How many running jobs have one of these weights, and at least this priority. */
uint64_t sharing_running(const struct device_scheduler *ds, unsigned weights,
                         enum gc_priority priority);

/* Gives a job that has run for far longer than its weight said the next one. True if it did. */
bool sharing_reweigh(struct job *job, uint64_t ran_ns);

/* Between two steps of the job: waits while others that go before it are running. */
void sharing_give_way(struct device_scheduler *ds, const struct job *job);

/* Whether a new job can only start after one that is running, whose worker will then find it. */
bool sharing_is_in_hand(const struct device_scheduler *ds, const struct job *job);
