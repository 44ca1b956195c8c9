/* Working through an input a piece at a time. One that is on the device is a single piece. One that
 * is too large comes from its region, each piece being uploaded while the one before is
 * worked on. */
#pragma once

#include "daemon/runtime/call.h"
#include "daemon/store/region.h"

/* An input that stays in a client's region, and passes through two buffers in turn. */
struct stream {
    struct region *region;
    uint64_t offset, piece_bytes;
    bool is_progress; /* its pieces are what the client sees as the job's progress */
    struct buffer *buffers[2];
};

/* The input is `planes` runs of `total` items, and a piece has the same range of items
 * from each. */
struct stream_piece {
    const struct stream *stream; /* NULL if it is on the device, */
    struct buffer *buffer;       /* and then this is all of it */
    uint64_t total, item_bytes;
    uint64_t planes;   /* 0 means 1 */
    uint64_t granule;  /* if not 0, every piece but the last is a multiple of this many items */
    uint64_t boundary; /* if not 0, no piece crosses a multiple of this many items */

    uint64_t first, count;
    uint64_t number;
    int scratch_count;
};

/* Scratch that is taken inside the loop lasts to the end of a streamed piece. */
#define FOR_PIECES(name, run, ...)                                                                 \
    for (struct stream_piece name = __VA_ARGS__; stream_next(run, &(name));)
bool stream_next(struct run *run, struct stream_piece *piece);

static inline const char *stream_bytes(const struct stream *stream)
{
    return stream->region->base + stream->offset;
}
