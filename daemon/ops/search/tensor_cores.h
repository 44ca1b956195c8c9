/* What the variants on tensor cores share. They screen and settle; or for the one nearest row of a
 * small base, they assign in one pass. The kernels' halves are kernels/search/tensor_screen.h and
 * tensor_assign.h. */
#pragma once

#include "daemon/ops/search/judge.h"
#include "daemon/ops/search/moves.h"
#include "daemon/ops/search/screen.h"

struct tensor_cores {
    struct screener screener; /* when it assigns, only its program, loop and packed rows are used */
    bool assigns;
    struct judge judge;
    struct moves moves;
};

/* The first half of `prepare`. The variant then sets the screener's main loop. */
struct tensor_cores *tensor_cores_begin(const struct run *run, struct searcher *searcher,
                                        const struct kernel_source *source);

void tensor_cores_prepare(struct run *run, struct searcher *searcher);
void tensor_cores_search(struct run *run, struct searcher *searcher, struct buffer *index,
                         struct buffer *distance);

#define TENSOR_CORE_KNOBS                                                                          \
    [KNOB_SEGMENT] = {"segment", {1024, 128, 256, 512, 2048}}, [KNOB_SETTLE_GROUP] = {             \
                                                                   "settle_group",                 \
                                                                   {64, 32, 128, 256}}
