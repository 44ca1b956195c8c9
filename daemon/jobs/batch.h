/* Waiting jobs that share one pass over a resident array. They run as one job, whose first input
 * has the rows of all theirs. All but batch_deliver and batch_free are called with the scheduler's
 * lock. */
#pragma once

#include "daemon/jobs/device_scheduler.h"
#include "daemon/jobs/result.h"

#define MAX_MEMBERS 256

struct batch {
    struct job job; /* which has its own copy of all that it needs */
    union gc_args args;
    char *rows;
    double most_ns;
    int count, live_count;
    struct member {
        struct job *job; /* NULL once it has been stopped */
        uint64_t first_row;
    } members[MAX_MEMBERS];
};

/* It needs no lock. */
bool batch_can_take(const struct job *job);

/* Takes the jobs that can join `first` out of the queue, and counts them as running. NULL if there
 * are none. */
struct batch *batch_gather(struct device_scheduler *ds, struct job *first);

/* Takes a member out. With the last, the batch stops. */
void batch_leave(struct device_scheduler *ds, struct job *member);

/* Once it has run: no member can leave after this. */
void batch_close(struct batch *batch);

/* Gives each member its rows of the outputs, and its reply. */
void batch_deliver(struct batch *batch, const struct ceilings *ceilings, struct account *account);

void batch_free(struct batch *batch);
