/* Running totals, which turn counts into offsets. */
#pragma once

#include "daemon/runtime/run.h"

/* Sets `count` + 1 offsets of 64 bits from `count` counts of 32, of which there is at least one.
 * `largest`, unless it is NULL, is a word that is raised to the largest count. */
void scan_counts(struct run *run, const struct buffer *counts, uint64_t count,
                 struct buffer *offsets, struct buffer *largest);
