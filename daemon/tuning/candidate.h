/* Rival ways to run one job, on inputs that are staged once: each is checked against a reference's
 * answers, and then they are timed in turn. */
#pragma once

#include "daemon/jobs/job.h"
#include "daemon/tuning/checks.h"

struct candidate {
    const struct variant *variant;
    uint64_t knobs[MAX_KNOBS];
    enum check_status status;
    char reason[400];
    double error; /* the largest over the outputs, each relative to its largest magnitude */
    struct remarks remarks;
    int runs;
    double times_us[GC_MAX_RUNS]; /* in rising order */
};

struct comparison {
    struct job *job;
    struct run *run;
    struct buffer *expected[GC_MAX_OUTPUTS];
};

/* Stages the job, and runs `reference` for the answers that the rest are held to. */
void comparison_begin(struct comparison *comparison, struct job *job, struct run *run,
                      struct candidate *reference);
void comparison_end(struct comparison *comparison);

/* An untimed run, which builds its programs and finds its error. A candidate that cannot run, or
 * is wrong, is marked so; any other failure is the run's. */
void candidate_warm_up(struct comparison *comparison, struct candidate *candidate);

void candidate_time(struct comparison *comparison, struct candidate *candidate);

double candidate_median_us(const struct candidate *candidate);

/* Whether `a` is faster than `b` by more than their noise. */
bool candidate_is_faster(const struct candidate *a, const struct candidate *b);
