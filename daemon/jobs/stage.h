/* Moves a job's bytes to its device and back. Queue threads only, but for the first two. */
#pragma once

#include "daemon/jobs/job.h"

/* The most of an output that is sized later which comes in the reply. */
#define MOST_UNPLANNED_BYTES MIB

/* Whether kernels on that device would work on an operand's bytes where the client has them. */
bool stage_uses_in_place(const struct job *job, const struct device *device,
                         const struct operand *operand);

/* A rough time for the bytes that come from the client, and go to it. */
double stage_estimate_ns(const struct job *job);

/* Gives the job's call buffers for its outputs and inputs. */
void stage_begin(struct job *job, struct run *run);

/* Runs the job's call. */
void stage_run(struct job *job, struct run *run);

/* Ends the run, and lets go of the call's buffers. */
void stage_release(struct job *job, struct run *run);

/* Delivers the outputs, unless the run has failed, and then does the same. */
void stage_end(struct job *job, struct run *run);

/* A large inline output is quicker to fetch by way of shared memory. This makes it stay, under a
 * name that nobody has. Any thread. */
void stage_spill(struct operand *output);
