/* Moves a job's bytes to its device and back. Queue threads only, but for the first two. */
#pragma once

#include "daemon/jobs/job.h"

/* Whether kernels on that device would work on an operand's bytes where the client has them. */
bool stage_uses_in_place(const struct job *job, const struct device *device,
                         const struct operand *operand);

/* A rough time for the bytes that come from the client, and go to it. */
double stage_estimate_ns(const struct job *job);

/* Gives the run its plan, and buffers for its outputs and inputs. run_fini lets go of them. */
void stage_begin(struct job *job, struct run *run);

/* Does that, runs the variant, and delivers the outputs. The caller has filled in the run's
 * variant, knobs, queues and remarks, and the scheduler's part. */
int stage_and_run(struct job *job, struct run *run);
