/* What the variants of reduce share: all but the first pass. The
 * kernels' half is kernels/reduce/pass.h and team.h. */
#pragma once

#include "daemon/ops/addressing.h"
#include "daemon/ops/reduce_view.h"
#include "daemon/ops/run.h"

/* The most values in one lane of a tally, and summaries merged one after another. */
#define TALLY_LIMIT 1024

enum merge {
    MERGE_NONE,
    MERGE_INTERLEAVED,
    MERGE_TREE,
    MERGE_WARP,
    MERGE_SUB_GROUP,
    MERGE_WORK_GROUP,
};

struct pass {
    uint64_t outer, length, inner;
    uint64_t part_rows;
    struct divisor parts, tiles;
    uint64_t first_team, team_end;
    uint64_t ddof, first_slice;
    uint32_t across, down;
    struct divisor bricks[3];
    uint64_t filled[3];
    uint64_t maps_places;
};

struct reduction {
    struct program program;
    struct pass pass; /* the first */
    struct index_map map;
    bool maps_output;
    size_t element_bytes, summary_bytes;
    enum merge merge;
    uint64_t group_size;

    const struct buffer *in, *overflowed;
    struct buffer *out[GC_REDUCE_OP_COUNT];
    double bytes;
    struct buffer *totals; /* if the axis comes in pieces: the summaries of those before */
    uint64_t first_row;
    bool is_last;
};

/* Calls `first_pass` for each piece of the input, with all filled in but the pass's teams and
 * parts, `merge` and `group_size`. It sets those, and calls reduction_finish. */
void reduction_run(struct run *run, const struct kernel_source *source,
                   void (*first_pass)(struct run *run, struct reduction *reduction));

/* Runs the first pass with `kernel`, in groups of `group_size` that hold `group_teams` teams each,
 * and then merges its parts. */
void reduction_finish(struct run *run, struct reduction *reduction, const char *kernel,
                      uint64_t group_size, uint64_t group_teams);
