/* The results of methods that are not jobs, as tables. */
#pragma once

#include "client/lib/gcompute.h"

void records_print(const gc_value *result);
