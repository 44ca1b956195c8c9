/* Which variants have given right answers on one device. A driver can build a kernel, run it, and
 * get it wrong; so each variant must pass its op's probes before its first use. Any thread. */
#pragma once

#include "daemon/device/queue.h"
#include "daemon/ops/op.h"

#include <pthread.h>

struct verdict {
    const struct op *op;
    const struct variant *variant;
    enum verdict_status { VERDICT_OK, VERDICT_UNSUPPORTED, VERDICT_FAILED } status;
    char reason[400];
    struct verdict *next;
};

extern const char *const verdict_names[];

struct trust {
    pthread_mutex_t checking;
    struct verdict *_Atomic verdicts; /* only ever grows, at the front, so readers need no lock */
};

void trust_init(struct trust *trust);
void trust_fini(struct trust *trust);

/* Runs the probes the first time, on the queue's thread. It fails only for a reason that is no
 * fault of the variant's, such as a full device, and then a later call tries again. */
int trust_verdict(struct trust *trust, struct queue *queue, const struct op *op,
                  const struct variant *variant, const struct verdict **out, struct gc_error *err);

/* Adds the member `checks`, with every verdict so far. */
void trust_pack(const struct trust *trust, struct gc_pack *pack);
