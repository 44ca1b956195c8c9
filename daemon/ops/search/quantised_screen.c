#include "daemon/ops/search/quantised_screen.h"

#include <math.h>

#define MOST_COLUMNS 65536 /* well within what a sum of 32 bits holds */
#define DECLINES 1000 /* after which the array is tried again, as its queries may have changed */

static void decline(struct run *run)
{
    run_fail(run, RUN_DECLINED, "the rows are too close together for a screen from bytes");
}

/* The screen runs up a debt while the rows that it leaves in doubt cost more than it saves. It
 * hands over once that would have paid for packing the base again. */
static void weigh(struct run *run, const struct searcher *s, struct screener *c, struct chunk chunk,
                  struct candidates candidates)
{
    const struct search *search = &s->search;
    const double pass_ns = searcher_screening_ns(run, s, c->packed.row_bytes, chunk.count);
    const double finer_ns = (run->device->is_gpu ? 2 : 4) * pass_ns;
    const double excess_ns =
        (double)candidates.doubtful * searcher_judging_ns(run, s) - (finer_ns - pass_ns);
    const double chunks_done = (double)chunk.first / (double)chunk.count;
    const double chunks_left =
        (double)search->queries.rows.count / (double)chunk.count - chunks_done;
    const double changing_ns =
        estimate_ns(run->device, 8.0 * (double)rows_bytes(&search->base), 0) +
        chunks_done * finer_ns;
    uint64_t *debt_ns = &c->record.notes[NOTE_DEBT_NS];
    if ((double)*debt_ns + chunks_left * excess_ns > changing_ns) {
        packed_base_leave(
            run, s, &c->packed,
            (struct prepared){.rows = c->record.rows, .notes[NOTE_DECLINES_LEFT] = DECLINES});
        decline(run);
    } else if (c->record.buffers[0] && (*debt_ns > 0 || excess_ns > 0)) {
        *debt_ns = (uint64_t)fmax((double)*debt_ns + excess_ns, 0);
        packed_base_leave(run, s, &c->packed, c->record);
    }
}

void quantised_prepare(struct run *run, struct searcher *s)
{
    struct screener *c = s->state;
    const struct packed shape = packed_shape(s, c->loop.padded_columns, c->loop.tile_rows);
    struct prepared record;
    program_define(&c->program, OPTION_HAS_BYTE_DOT, run->device->has_byte_dot);
    program_define(&c->program, OPTION_RUN_WORDS, s->variant->is_for_gpus ? 4 : 1);
    program_define(&c->program, OPTION_BLOCK, c->loop.query_block);
    if (s->search.may_decline) {
        c->weigh = weigh;
        if (packed_base_find(run, s, &shape, &record) && record.notes[NOTE_DECLINES_LEFT]-- > 0) {
            packed_base_leave(run, s, &shape, record);
            decline(run);
        }
    }
    screener_prepare(run, s, c);
}

const char *quantised_unsupported(const struct plan *plan, const struct device *device)
{
    const struct search_shape shape = search_shape_of(plan);
    return shape.queries.shape[1] > MOST_COLUMNS ? "rows have over 65536 columns"
           : shape.base_rows > MOST_LISTED_ROWS  ? "there are 2^32 rows or more"
                                                 : search_product_unsupported(plan, device);
}
