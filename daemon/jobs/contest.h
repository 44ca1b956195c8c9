/* Rival ways to run one job, on inputs that are staged once: each is checked against a reference's
 * answers, and then they are timed in turn. */
#pragma once

#include "daemon/jobs/job.h"
#include "daemon/jobs/trust.h"

struct contender {
    const struct variant *variant;
    uint64_t knobs[MAX_KNOBS];
    enum verdict_status status;
    char reason[400];
    double error; /* the largest over the outputs, each relative to its largest magnitude */
    struct remarks remarks;
    int runs;
    double times_us[GC_MAX_RUNS]; /* in rising order */
};

struct contest {
    struct run *run;
    struct buffer *expected[GC_MAX_OUTPUTS];
};

/* Stages the job, and runs `reference` for the answers that the rest are held to. */
void contest_begin(struct contest *contest, struct job *job, struct run *run,
                   struct contender *reference);
void contest_end(struct contest *contest);

/* An untimed run, which builds its programs and finds its error. A contender that cannot run, or
 * is wrong, is marked so; any other failure is the run's. */
void contest_warm_up(struct contest *contest, struct contender *contender);

void contest_time(struct contest *contest, struct contender *contender);

double contender_median_us(const struct contender *contender);

/* Whether `a` is faster than `b` by more than their noise. */
bool contender_beats(const struct contender *a, const struct contender *b);
