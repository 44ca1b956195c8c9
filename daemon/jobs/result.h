/* The reply to a job that has succeeded. */
#pragma once

#include "daemon/jobs/job.h"
#include "daemon/tuning/ceilings.h"

/* A reply's room for everything but its inline arrays. */
#define RESULT_OVERHEAD_BYTES (64 * KIB)

struct account {
    uint64_t started_ns;
    const struct variant *variant;
    const struct timing *timing;
    struct remarks remarks;
    double took_us; /* what the roofline judges */
};

/* Adds the result's members. With no account it is a dry run's, which only describes outputs. */
void result_pack(struct gc_pack *pack, const struct job *job, const struct ceilings *ceilings,
                 const struct account *account);
