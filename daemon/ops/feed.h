/* Working through an input a piece at a time. One that is on the device is a single piece. One that
 * is too large comes from its region, each piece being uploaded while the one before is
 * worked on. */
#pragma once

#include "daemon/ops/run.h"
#include "daemon/store/region.h"

/* The input is `planes` runs of `total` items, and a piece has the same range of items
 * from each. */
struct feed_piece {
    int input;
    uint64_t total, item_bytes;
    uint64_t planes;   /* 0 means 1 */
    uint64_t granule;  /* if not 0, every piece but the last is a multiple of this many items */
    uint64_t boundary; /* if not 0, no piece crosses a multiple of this many items */

    uint64_t first, count;
    struct buffer *buffer;
    uint64_t turn;
    int scratch_count;
};

/* Scratch that is taken inside the loop lasts to the end of a streamed piece. */
#define FOR_PIECES(name, run, ...)                                                                 \
    for (struct feed_piece name = __VA_ARGS__; feed_next(run, &(name));)
bool feed_next(struct run *run, struct feed_piece *piece);

void feed_init(struct run *run, struct feed *feed, struct region *region, uint64_t offset,
               uint64_t piece_bytes);

/* Where a streamed input's bytes are; NULL for one that is on the device. */
const char *feed_bytes(const struct run *run, int input);
