/* Moving an element at a time. */
#include "daemon/ops/reblock/move.h"

#define PLAIN_GROUP 64

static void move_plain(struct run *run, struct move move)
{
    struct work work = reblock_begin(move, &source_reblock_plain, 1);
    FOR_STEPS (step, run, .total = work.units, .granule = PLAIN_GROUP, .bytes = 32,
               .is_progress = true)
        RUN_LAUNCH(run, &work.program, &kernel_reblock_plain, ceil_div(step.count, PLAIN_GROUP),
                   PLAIN_GROUP, REBLOCK_ARGS(move, work, step));
}

const struct reblock_variant reblock_plain = {
    .variant =
        {
            .name = "plain",
            .help = "one work-item for each element",
        },
    .move = move_plain,
};
