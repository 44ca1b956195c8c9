/* A driver can build a kernel, run it, and get it wrong. So no answer leaves the daemon until the
 * programs that gave it have got a small request right, on made-up data. Queue threads only.
 *
 * Each of these takes the run whose queue it borrows, and gives what it found of `variant`. If
 * something that is no fault of the variant's stops it, such as a full device, it fails that run
 * instead. Its time counts as the run's building. */
#pragma once

#include "daemon/jobs/job.h"
#include "daemon/tuning/checks.h"

/* The copy of a tiny job is tiny too, and so vouches for little. This gives a job's class of size,
 * for queue_set_test_level. */
int self_test_level(const struct job *job);

/* Runs a small copy of the job, with these knobs. */
struct check self_test_job(struct run *run, const struct job *job, const struct variant *variant,
                           const uint64_t knobs[MAX_KNOBS]);

/* Runs the op's typical requests. */
struct check self_test_examples(struct run *run, const struct op *op,
                                const struct variant *variant);

/* What a program that does not build says of its variant. */
struct check self_test_unbuilt(const struct device *device, const struct variant *variant,
                               const struct gc_error *why);
