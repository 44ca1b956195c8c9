/* A collector that counts each query's pairs within a radius, and keeps them while there is room.
 * The kernels' half is kernels/search/radius.cl. */
#pragma once

#include "daemon/ops/primitives/elementwise.h"
#include "daemon/ops/search/search.h"

struct gatherer {
    struct collector collector; /* whose words are the counts */
    const struct search *search;
    struct elementwise items;
    struct buffer *kept, *kept_count;
    uint64_t capacity, most_pairs;
    uint64_t most_kept; /* there are no more than this so far */
    bool keeps;         /* false once there is no room, or if only the counts are wanted */
};

/* With no room for pairs it only counts. */
struct gatherer gatherer_new(struct run *run, const struct search *search, uint64_t most_pairs);

/* Waits for the device. */
uint64_t gatherer_kept(struct run *run, const struct gatherer *g);

/* Forgets all that it has taken. */
void gatherer_restart(struct run *run, struct gatherer *g, bool keeps);
