#pragma once

#include "client/lib/gcompute.h"

#include <stdio.h>

/* Says from a job's timing and roofline what bound it, and what would help. */
void explain(const gc_value *result, FILE *out);
