/* compare and tune. Queue threads only. */
#pragma once

#include "daemon/jobs/result.h"
#include "daemon/tuning/profile.h"

/* The run comes with the variant and knobs that the job would have had. Adds the benchmark's own
 * members to the job's reply, and has the account speak of that variant. */
void benchmark_run(struct job *job, struct run *run, struct profile *profile,
                   struct account *account);
