/* What the host and the kernel of eval share. */
#pragma once

#include "kernels/primitives/args.h"

#define PASS_AXES 8
#define PASS_SOURCES 24
#define PASS_TARGETS 16
#define LOCAL_BINS 4096 /* up to which a histogram is counted for each tile first */

/* A pass's numbers begin with these, for each of its axes. A cell from `clear_from` up to
 * `clear_to` on every axis is out of reach of the edges. */
#define NUMBERS_SIZE 0
#define NUMBERS_RECIPROCAL (NUMBERS_SIZE + PASS_AXES)
#define NUMBERS_CLEAR_FROM (NUMBERS_RECIPROCAL + PASS_AXES)
#define NUMBERS_CLEAR_TO (NUMBERS_CLEAR_FROM + PASS_AXES)
#define NUMBERS_OWN (NUMBERS_CLEAR_TO + PASS_AXES)

#define BLOCK_LANES 4 /* cells of a row that a GPU loads at once */
/* The time steps in a pass that takes several. It is odd, so that such a pass ends in the buffer
 * that single steps would, and at most BLOCK_LANES, which is the halo along a row. */
#define FUSED_STEPS 3

struct pass_tiles {
    uint64_t count;          /* of cells */
    struct divisor along[3]; /* how many tiles lie along each of the last three axes */
    uint64_t planes;         /* in a tile */
    uint64_t reversed_tiles; /* if not 0, a GPU goes through that many from last to first */
};
