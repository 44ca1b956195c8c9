/* Which device a job runs on. Loop thread only. */
#pragma once

#include "daemon/jobs/scheduler.h"

/* Sets job->device, and job->named_variant if the request names one. Among the devices that the
 * request allows and that can run it, the choice is the one that holds most of its arrays, then a
 * GPU, then the least loaded. */
int placement_choose(struct job *job, const struct devices *devices, struct scheduler *scheduler,
                     struct gc_error *err);

/* Whether the job's `device` option takes in that one. */
bool placement_allows(const struct job *job, const struct device *device);

/* Of the job's resident arrays. */
uint64_t placement_bytes_held(const struct job *job, const struct device *device);
