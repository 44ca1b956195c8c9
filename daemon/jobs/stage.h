/* Moves a job's bytes to its device and back. Queue threads only. */
#pragma once

#include "daemon/jobs/job.h"

/* Gives the run its input and output buffers, runs its variant, and delivers the outputs. The
 * caller has filled in the run's variant, knobs, queue and remarks, and the scheduler's part. */
int stage_and_run(struct job *job, struct run *run);
