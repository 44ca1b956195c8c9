/* One execution of a variant, on a queue's thread.
 *
 * The first failure sticks: after it every call here does nothing and FOR_STEPS ends. So a variant
 * reads as its list of launches, and checks run_ok only before it uses a value that it
 * read back. */
#pragma once

#include "daemon/device/queue.h"
#include "daemon/ops/op.h"

#define MAX_SCRATCH 64
#define MAX_NOTES 4

/* What a run has to say besides its outputs. */
struct remarks {
    uint64_t passes; /* for a plan that repeats */
    int warning_count, counter_count;
    char warnings[MAX_NOTES][512];
    struct {
        const char *name;
        uint64_t value;
    } counters[MAX_NOTES];
};

/* An input that stays in a client's region, and passes through two buffers in turn. */
struct feed {
    struct region *region; /* NULL for an input that is on the device whole */
    uint64_t offset, piece_bytes;
    struct buffer *buffers[2];
};

struct run {
    const struct plan *plan;
    const union gc_args *args;
    const struct variant *variant;
    uint64_t knobs[MAX_KNOBS];
    struct device *device;
    struct queue *queue, *feed_queue;
    struct buffer *in[GC_MAX_INPUTS], *out[GC_MAX_OUTPUTS]; /* NULL where there is none */
    struct feed feeds[GC_MAX_INPUTS];
    bool is_fed;
    struct remarks *remarks;
    struct gc_error *err;

    /* The scheduler's part. It is called with the device idle, and stops the run by failing. */
    int (*between_steps)(void *context, uint64_t done, uint64_t total, struct gc_error *err);
    void *context;
    double step_ns, unchecked_ns;
    uint64_t done, total;
    bool counts_rounds; /* so its steps are not its progress */

    int scratch_count;
    struct scratch {
        struct buffer *buffer;
        void *host;
    } scratch[MAX_SCRATCH];
};

/* A range of items, such as rows, that is worked through a few milliseconds at a time. */
struct step {
    uint64_t total;
    uint64_t granule;    /* every step but the last is a multiple of this many items */
    uint64_t most;       /* if not 0, the most items in a step; a multiple of the granule */
    double bytes, flops; /* for one item */
    bool is_progress;    /* this range is what the client sees as the job's progress */
    uint64_t first, count;
};

#define FOR_STEPS(name, run, ...)                                                                  \
    for (struct step name = {__VA_ARGS__}; run_next_step(run, &(name));)
bool run_next_step(struct run *run, struct step *step);

/* Waits for the device, and lets the scheduler report progress or stop the run. */
void run_pause(struct run *run);

/* A rough time from the device's size, good enough to cut steps and to tell long jobs. */
double estimate_ns(const struct device *device, double bytes, double flops);

static inline bool run_ok(const struct run *run)
{
    return run->err->code == 0;
}

void run_fail(struct run *run, int code, const char *format, ...) PRINTF_LIKE(3, 4);
void run_warn(struct run *run, const char *format, ...) PRINTF_LIKE(2, 3);

/* Adds to a figure in the reply's `counters`. */
void run_count(struct run *run, const char *name, uint64_t amount);

/* Memory that lasts until run_fini, or until run_release is given an earlier scratch_count. */
struct buffer *run_scratch(struct run *run, uint64_t size_bytes);
void *run_host(struct run *run, uint64_t size_bytes); /* zeroed; NULL once the run has failed */
/* `size_bytes` of a buffer, from a multiple of the device's alignment. NULL for NULL. */
struct buffer *run_part(struct run *run, struct buffer *whole, uint64_t offset,
                        uint64_t size_bytes);
void run_release(struct run *run, int scratch_count);

#define RUN_LAUNCH(run, ...) run_launch(run, &(struct launch){__VA_ARGS__})
void run_launch(struct run *run, const struct launch *launch);
void run_fill(struct run *run, struct buffer *buffer, uint64_t offset, uint8_t byte,
              uint64_t size_bytes);
void run_copy(struct run *run, struct buffer *to, const struct buffer *from, uint64_t size_bytes);

/* `to` is filled by the next wait, unless the run fails. */
void run_read_later(struct run *run, void *to, const struct buffer *from, uint64_t offset,
                    uint64_t size_bytes);

/* These three wait for the device. A read is also a pause, and gives zeros if it fails. */
void run_read(struct run *run, void *to, const struct buffer *from, uint64_t offset,
              uint64_t size_bytes);
void run_write(struct run *run, struct buffer *to, uint64_t offset, const void *from,
               uint64_t size_bytes);
void run_wait(struct run *run);

/* Waits for the device, and lets go of every buffer. */
void run_fini(struct run *run);
