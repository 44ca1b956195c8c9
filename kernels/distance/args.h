/* What the host and the kernels of distance share. */
#pragma once

#include "kernels/primitives/args.h"

#define STAGING_BYTES 8832 /* for each warp of split.cl */

/* Rows t.first to t.end of A meet these of B. */
struct split {
    uint64_t first_centroid;
    uint32_t segments, segment_rows, slices;
    uint32_t most_listed;
    float least_share; /* of the two squares, that a cell must keep */
    uint32_t spare;
};
