/* What follows a screen that names most queries' nearest row itself, and lists the ambiguous ones.
 * The kernels' half is kernels/search/judge.cl. */
#pragma once

#include "daemon/ops/search/variant.h"

struct judge {
    struct judging judging;
    uint64_t chunk_queries, listed_queries; /* that the two buffers have room for */
    bool screen_measures;                   /* so the other queries have their distances already */
    struct buffer *ambiguous, *candidates;
};

/* For chunks of a multiple of `block` queries, up to `most`. A screen that lists candidates has
 * `segment_rows` bits for each query; with 0, every row is judged. */
struct judge judge_new(struct run *run, const struct searcher *searcher, uint64_t block,
                       uint64_t most, uint64_t segment_rows, bool screen_measures);

/* Judges `some` of the ambiguous queries of the chunk in `screen`, or as many as there are. */
void judge_ambiguous(struct run *run, const struct searcher *searcher, const struct judge *judge,
                     struct screen screen, struct chunk some, struct buffer *index,
                     struct buffer *distance);

/* Follows that, and finishes the chunk. */
void judge_finish(struct run *run, const struct searcher *searcher, const struct judge *judge,
                  struct screen screen, struct buffer *index, struct buffer *distance);
