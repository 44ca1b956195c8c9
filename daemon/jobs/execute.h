/* Takes one job from its plan to its reply, on a queue's thread. */
#pragma once

#include "daemon/jobs/job.h"
#include "daemon/tuning/profile.h"

/* `run` comes with its queues and the scheduler's part filled in. Leaves either job->err or
 * job->reply. */
void execute_job(struct job *job, struct run *run, struct profile *profile);
