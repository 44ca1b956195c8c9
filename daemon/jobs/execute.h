/* Takes one job from its plan to its reply, on a queue's thread. */
#pragma once

#include "daemon/jobs/result.h"
#include "daemon/tuning/profile.h"

/* `run` comes with its queues and the scheduler's part filled in. Leaves either job->err or
 * job->reply, and in `account` what that was made from. */
void execute_job(struct job *job, struct run *run, struct profile *profile,
                 struct account *account);
