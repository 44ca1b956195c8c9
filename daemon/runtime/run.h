/* One execution of a job, on a queue's thread: its launches, its scratch and its errors.
 *
 * The first failure sticks: after it every call here does nothing and FOR_STEPS ends. So a variant
 * reads as its list of launches, and checks run_ok only before it uses a value that it
 * read back. */
#pragma once

#include "daemon/device/queue.h"
#include "daemon/runtime/op.h"
#include "daemon/runtime/step_times.h"
#include "kernels.h"

#include <limits.h>

#define MAX_SCRATCH 128
#define MAX_NOTES 4
#define MAX_REASONS 32
#define MAX_COUNTERS 8
#define MAX_TIMED_STEPS 32
#define LAUNCH_COST_NS 5000 /* the least that a step costs */

/* Not an error: how a variant that finds the data unsuited to it hands the job to the next. */
#define RUN_DECLINED INT_MIN

/* What a run has to say besides its outputs. */
struct remarks {
    uint64_t passes;                   /* for a plan that repeats */
    double spared_bytes, spared_flops; /* of the plan's, as by reading what was prepared before */
    int warning_count, counter_count, reason_count;
    const char *reasons[MAX_REASONS]; /* for each pass over memory that an expression takes */
    char warnings[MAX_NOTES][512];
    struct {
        const char *name;
        uint64_t value;
    } counters[MAX_COUNTERS];
};

struct run {
    struct device *device;
    struct queue *queue, *stream_queue;
    struct tuning *tuning;  /* for calls to other ops */
    bool is_outside_budget; /* as a self-test's memory is */
    bool is_sizing; /* it has no queue, and has failed from the start: see call_workspace_bytes */
    struct remarks *remarks;
    struct gc_error *err;

    /* The scheduler's part. It is called with the device idle, and stops the run by failing. */
    int (*between_steps)(void *context, uint64_t done, uint64_t total, struct gc_error *err);
    void *context;
    double step_ns;
    struct step_times *step_times; /* NULL for a run that is small, and so is not cut */
    double float64_gflops;         /* the device's ceiling, or 0 if that is not known */
    uint64_t done, total;
    bool counts_rounds; /* so its steps are not its progress */

    uint64_t shapes_key; /* the same for calls whose loops cost about the same */
    double unchecked_ns; /* of work queued since the last pause */
    struct timed_step timed[MAX_TIMED_STEPS], *metered;

    struct sized_output {
        struct buffer *buffer;
        uint64_t length;
    } sized[GC_MAX_OUTPUTS];

    int scratch_count;
    uint64_t scratch_bytes, most_scratch_bytes;
    struct scratch {
        uint64_t size_bytes;
        struct buffer *buffer;
        void *host;
    } scratch[MAX_SCRATCH];
};

/* A range of items, such as rows, that is worked through a few milliseconds at a time. Steps are
 * sized by how long earlier ones took, so no result may depend on where they are cut. */
struct step {
    uint64_t total;
    uint64_t granule;    /* every step but the last is a multiple of this many items */
    uint64_t most;       /* if not 0, the most items in a step; a multiple of the granule */
    uint64_t row;        /* if not 0, a step is whole rows of this many items, or lies within one */
    double bytes, flops; /* roughly, for one item */
    double worst_flops;  /* in float64, for an item whose cost depends on the data */
    uint32_t kind;       /* tells apart a loop's ranges that cost more or less than those say */
    bool is_progress;    /* this range is what the client sees as the job's progress */
    uint64_t first, count;

    /* Private to steps.c. */
    struct run *run;
    const char *function;
    uint64_t line, key;
    struct timed_step *timed, *outer;
};

#define FOR_STEPS(name, of_run, ...)                                                               \
    for (struct step name                                                                          \
         __attribute__((cleanup(step_close))) = {__VA_ARGS__, .run = (of_run),                     \
                                                 .function = __func__, .line = __LINE__};          \
         step_next(&(name));)
bool step_next(struct step *step);
void step_close(struct step *step);

/* With the device idle: remembers how long the steps that have ended took. */
void steps_learn(struct run *run);

/* A loop on the host that may be long. It pauses now and then, and ends once the run has failed. */
#define FOR_ON_HOST(i, run, count)                                                                 \
    for (uint64_t i = 0; (i) < (count) && host_goes_on(run, i); (i)++)

/* Sets the job's progress, unless that is counted in rounds. */
void run_report(struct run *run, uint64_t done, uint64_t total);

/* Waits for the device, and lets the scheduler report progress or stop the run. */
void run_pause(struct run *run);

/* A rough time from the device's size, good enough to tell small work from large. */
double estimate_ns(const struct device *device, double bytes, double flops);

static inline bool run_ok(const struct run *run)
{
    return run->err->code == 0;
}

static inline bool host_goes_on(struct run *run, uint64_t done)
{
    if ((done + 1) % (1 << 18) == 0)
        run_pause(run);
    return run_ok(run);
}

/* For a loop whose passes take scratch. A sizing run makes one of them. */
static inline bool run_makes_pass(const struct run *run, uint64_t pass)
{
    return run_ok(run) || (run->is_sizing && pass == 0);
}

void run_fail(struct run *run, int code, const char *format, ...) PRINTF_LIKE(3, 4);
void run_warn(struct run *run, const char *format, ...) PRINTF_LIKE(2, 3);

/* Adds to a figure in the reply's `counters`. */
void run_count(struct run *run, const char *name, uint64_t amount);

/* The caller's own; NULL once the run has failed. */
struct buffer *run_buffer(struct run *run, uint64_t size_bytes);

/* Memory that lasts until run_fini, or until run_release is given an earlier scratch_count. */
struct buffer *run_scratch(struct run *run, uint64_t size_bytes);
void *run_host(struct run *run, uint64_t size_bytes); /* zeroed; NULL once the run has failed */
void *run_state(struct run *run, size_t size_bytes);  /* the same, but a sizing run gets it too */
/* `size_bytes` of a buffer, from a multiple of the device's alignment. NULL for NULL. */
struct buffer *run_part(struct run *run, struct buffer *whole, uint64_t offset,
                        uint64_t size_bytes);
/* Makes scratch of a reference that the caller has, which may be NULL. */
void run_hold(struct run *run, struct buffer *buffer);
/* Exchanges scratch for some of another size, which begins with the same `kept_bytes` and lasts as
 * long. If that fails, it is left as it was. */
void run_resize(struct run *run, struct buffer **scratch, uint64_t size_bytes, uint64_t kept_bytes);
void run_release(struct run *run, int scratch_count);

/* RUN_LAUNCH(run, &program, &kernel_NAME, groups, group_size, .parameter = value, ...). An argument
 * that is misspelt, missing, given twice or of the wrong type fails the build. */
#define RUN_LAUNCH(...) RUN_LAUNCH_(__VA_ARGS__)
#define RUN_LAUNCH_(run, program, typed, groups, group_size, ...)                                  \
    do {                                                                                           \
        _Static_assert(COUNT_ARGUMENTS(__VA_ARGS__) == sizeof *(typed)->arity,                     \
                       "a launch must give each of its kernel's arguments");                       \
        run_launch(run, &(struct launch){program, &(typed)->kernel, groups, group_size,            \
                                         &(__typeof__(*(typed)->arguments)){__VA_ARGS__}});        \
    } while (0)
#define COUNT_ARGUMENTS(...)                                                                       \
    COUNT_ARGUMENTS_(__VA_ARGS__, 24, 23, 22, 21, 20, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10, 9,   \
                     8, 7, 6, 5, 4, 3, 2, 1, 0)
#define COUNT_ARGUMENTS_(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x,   \
                         count, ...)                                                               \
    count
#define STEP_ARGS(step) .first = (step).first, .end = (step).first + (step).count
void run_launch(struct run *run, const struct launch *launch);
void run_fill(struct run *run, struct buffer *buffer, uint64_t offset, uint8_t byte,
              uint64_t size_bytes);
void run_copy(struct run *run, struct buffer *to, uint64_t offset, const struct buffer *from,
              uint64_t size_bytes);

/* `to` is filled by the next wait, unless the run fails. */
void run_read_later(struct run *run, void *to, const struct buffer *from, uint64_t offset,
                    uint64_t size_bytes);

/* `from` must last until the next wait. */
void run_write_later(struct run *run, struct buffer *to, uint64_t offset, const void *from,
                     uint64_t size_bytes);

/* These three wait for the device. A read is also a pause, and gives zeros if it fails. Memory from
 * run_host that is NULL may be passed. */
void run_read(struct run *run, void *to, const struct buffer *from, uint64_t offset,
              uint64_t size_bytes);
void run_write(struct run *run, struct buffer *to, uint64_t offset, const void *from,
               uint64_t size_bytes);
void run_wait(struct run *run);

/* Waits for the device, and lets go of all scratch. */
void run_fini(struct run *run);
