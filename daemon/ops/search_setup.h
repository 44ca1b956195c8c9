#pragma once

#include "daemon/ops/search.h"

/* Fills in the search from `kind` to `holds_queries`. */
void search_setup(const struct run *run, struct search *search);

/* A program that reads `set` through kernels/search/frame.h. */
struct program frame_program(const struct device *device, const struct kernel_source *source,
                             const struct search *s, const struct row_set *set);
