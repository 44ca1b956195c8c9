/* What the host and the kernels of kmeans share. */
#pragma once

#include "kernels/primitives/args.h"

#define MAX_TRIALS 24

struct trials {
    uint64_t count, rows[MAX_TRIALS];
};
