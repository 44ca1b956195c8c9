/* The names and regions that a request reads and writes. Requests of one connection run side by
 * side unless their claims conflict, and then in the order sent. */
#pragma once

#include "proto/methods.h"

struct claims {
    int count;
    struct claim {
        const char *name; /* NULL for a region, and "" for every name */
        uint64_t region;
        bool writes;
    } list[GC_MAX_INPUTS + GC_MAX_OUTPUTS];
};

/* The text of a name must outlive the claim. */
void claims_add(struct claims *claims, struct claim claim);
void claims_add_place(struct claims *claims, const struct gc_place *place, bool writes);

bool claims_conflict(const struct claims *a, const struct claims *b);
