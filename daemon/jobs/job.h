/* A job belongs to the loop thread, except between scheduler_submit and scheduler_collect. */
#pragma once

#include "daemon/runtime/stream.h"
#include "daemon/store/array.h"
#include "daemon/store/region.h"

#include <sys/queue.h>

/* Where an input comes from, or an output goes. The job holds a reference to each pointer. */
struct operand {
    struct gc_array wire;
    struct array *array;   /* for a name */
    struct region *region; /* for a place in a region */
    bool is_spilled; /* an output for the reply that was too large, and has become a temporary array
                      */
    void *bytes;     /* for an inline output */
};

/* Whether two operands share bytes of a region. */
bool operands_overlap(const struct operand *a, const struct operand *b);

/* How long a job is expected to take: a few driver calls, a step, under a second, or more. One that
 * is JOINABLE is short, and can share a pass with others. One that is ALONE found no room beside
 * others. */
enum weight { TINY = 1, SHORT = 2, JOINABLE = 4, MEDIUM = 8, LONG = 16, ALONE = 32 };
#define SMALL (TINY | SHORT | JOINABLE)
#define STEPPED (MEDIUM | LONG | ALONE)

struct job {
    /* Fixed at admission. */
    uint64_t id;
    uid_t user;
    void *owner; /* NULL for one that answers no request itself */
    uint64_t received_ns;
    const struct gc_method *method; /* the op's, unless this is a benchmark of it */
    const struct op *op;
    struct gc_benchmark_args benchmark;
    struct store *store;
    struct gc_job_args options;
    struct plan plan;
    struct device *device; /* but while it waits, another may take it under the scheduler's lock */
    const struct variant *named_variant; /* NULL for auto */
    const struct variant *first_to_fit;  /* in the device's memory; NULL if the job is small */
    struct operand inputs[GC_MAX_INPUTS], outputs[GC_MAX_OUTPUTS];
    struct stream streams[GC_MAX_INPUTS]; /* for each input whose `piece_bytes` is not 0 */
    uint64_t workspace_bytes; /* as admission sized it, if it did; and then what the run took */

    struct call call; /* its variant is the one that is being tried; stage.c gives it its buffers */

    /* The scheduler's, under its lock. */
    TAILQ_ENTRY(job) link, progress_link;
    struct turn *turn;   /* while it waits */
    struct batch *batch; /* while that does its work */
    bool runs_alone;     /* since a batch with it has failed */
    enum weight weight;
    int crowded_out; /* times that it found no room beside other jobs */
    bool progress_pending;
    uint64_t done, total, progress_ns;
    atomic_int stop_code;

    /* The outcome. */
    struct gc_error err;
    struct gc_pack reply;
};

/* The inputs, and then the outputs. */
static inline const struct operand *job_operand(const struct job *job, int index)
{
    return index < GC_MAX_INPUTS ? &job->inputs[index] : &job->outputs[index - GC_MAX_INPUTS];
}

/* The plan refers to `args`, which must outlive the job. */
void job_init(struct job *job, const struct op *op, union gc_args *args);

/* A device other than that one in whose memory the job has a region, or NULL. */
const struct device *job_other_device(const struct job *job, const struct device *device);

/* Forgets a failed attempt, so that the job can run again. */
void job_reset(struct job *job);

/* Lets go of the inputs, the regions and the inline outputs. Resident outputs stay for job_fini. */
void job_release_memory(struct job *job);
void job_fini(struct job *job);

/* Fills `err` for a job that was told to stop with `code`, and returns the code. */
int job_fail_stopped(int code, const struct gc_job_args *options, struct gc_error *err);
