/* Laying work-items over a first pass. The kernels' half is kernels/reduce/subgroup.h and
 * first_pass.h. */
#pragma once

#include "daemon/ops/reduce/pass.h"

#define PLAIN_GROUP 64
#define SUBGROUP_GROUP 256
#define SUBGROUP_LOCAL_BYTES                                                                       \
    (UINT64_C(96) * SUBGROUP_GROUP) /* the largest summary, for each work-item */

/* Cuts the axis into enough parts to make `wanted_subgroups` subgroups, with no accumulator past
 * its limit and none with fewer than `least` values. `granule` rows give each accumulator
 * `per_granule` values. */
void reduction_cut_parts(struct pass *pass, uint64_t granule, uint64_t per_granule, uint64_t least,
                         uint64_t wanted_subgroups);

void reduction_define_loads(struct reduction *r, uint64_t vector, uint64_t depth);

/* Calls reduction_finish with the kernel reduce_subgroups. */
void reduction_by_subgroups(struct run *run, struct reduction *r, uint64_t vector, uint64_t depth);

/* The textbook layout: a whole group, or with no merge one work-item, to each part of a slice. */
void reduction_textbook(struct run *run, struct reduction *r, int merge);
