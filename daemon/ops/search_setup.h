#pragma once

#include "daemon/ops/search.h"

/* Fills in the search from `kind` to `holds_queries`. */
void search_setup(const struct run *run, struct search *search);
