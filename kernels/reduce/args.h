/* What the host and the kernels of reduce share. */
#pragma once

#include "kernels/primitives/args.h"

/* The values of MERGE. */
#define MERGE_NONE 0        /* down is 1 */
#define MERGE_INTERLEAVED 1 /* any shape */
#define MERGE_TREE 2        /* any shape */
#define MERGE_WARP 3        /* across and down are powers of two, and across is at most 32 */
#define MERGE_SHUFFLE 4     /* the subgroup is the whole group, and across is 1 */
#define MERGE_WORK_GROUP 5  /* likewise */

/* The values of RESCALE. */
#define RESCALE_NONE 0
#define RESCALE_LARGE 1
#define RESCALE_SMALL 2

/* Each of `flags` is a way to rescale that some slice needs, or this. */
#define SUM_TOO_LARGE 0
#define FLAG_COUNT 3

struct pass {
    uint64_t outer, length, inner;
    uint64_t part_rows;
    struct divisor parts, tiles;
    uint64_t first_subgroup, subgroup_end;
    uint64_t ddof;
    uint64_t first_slice; /* of the answers, when the input is one piece of the whole */
    uint32_t across, down;
    struct divisor bricks[3]; /* for SKIP_PADDING: how many there are along each axis, */
    uint64_t filled[3];       /* and how far the last is filled */
    uint64_t maps_places; /* a summary's indices are to be made row-major ones in the whole array */
};
