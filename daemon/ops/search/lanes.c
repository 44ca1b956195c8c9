/* The one nearest of a few rows, on a CPU. One kernel screens and settles. */
#include "daemon/ops/primitives/addressing.h"
#include "daemon/ops/primitives/exact.h"
#include "daemon/ops/search/pack.h"

#define MOST_ROWS 1024
#define ROWS_TOGETHER 4
#define ITEM_QUERIES 256

struct lanes {
    struct program program;
    struct screen screen;
    struct packed packed;
};

static void lanes_prepare(struct run *run, struct searcher *s)
{
    struct lanes *lanes = s->state;
    const struct search *search = &s->search;
    const uint64_t columns = search->queries.columns,
                   rows = round_up(search->base.rows.count, ROWS_TOGETHER);
    searcher_inspect_base(run, s, 0);
    lanes->packed = packed_new(run, s, round_up(columns, 8), ROWS_TOGETHER, rows);
    lanes->screen = (struct screen){.segments = 1,
                                    .segment_rows = (uint32_t)rows,
                                    .columns = (uint32_t)columns,
                                    .padded_columns = (uint32_t)lanes->packed.padded_columns};
    struct program *program = &lanes->program;
    exact_program(run->device, &source_search_lanes, search->metric, &search->queries,
                  &search->base, 1, program);
    define_dtype(program, OPTION_SCORES, packed_dtype(s));
    define_dtype(program, OPTION_OUT, search->distance_dtype);
    program_define(program, OPTION_SCREEN, SCREEN_DIRECT);
    program_define(program, OPTION_LANES, 64 / gc_dtype_size(packed_dtype(s)));
    program_define(program, OPTION_TOGETHER, ROWS_TOGETHER);
    program_define(program, OPTION_BLOCK, ITEM_QUERIES);
    program_define(program, OPTION_MOST_ROWS, MOST_ROWS);
}

static void lanes_search(struct run *run, struct searcher *s, struct buffer *index,
                         struct buffer *distance)
{
    const struct lanes *lanes = s->state;
    const struct search *search = &s->search;
    struct screen screen = lanes->screen;
    pack_base(run, s, &lanes->packed, 0, screen.segment_rows, 0);
    FOR_CHUNKS (chunk, run, s, ITEM_QUERIES, 0) {
        screen.first_query = chunk.first;
        screen.queries = chunk.count;
        RUN_LAUNCH(run, &lanes->program, &kernel_assign_lanes, ceil_div(chunk.count, ITEM_QUERIES),
                   1, .a = search->queries.buffer, .b = search->base.buffer,
                   .p = search_pair(search), .status = s->status, .s = screen, .index = index,
                   .distance = distance, .packed_base = lanes->packed.base,
                   .row_biases = lanes->packed.row_biases, .query_scales = search->queries.scales);
    }
}

static const char *lanes_unsupported(const struct plan *plan, const struct device *device)
{
    return device->is_gpu                                ? needs_cpu(plan, device)
           : search_shape_of(plan).base_rows > MOST_ROWS ? "there are over 1024 centroids"
                                                         : search_few_unsupported(plan, device);
}

const struct search_variant search_lanes = {
    .variant =
        {
            .name = "lanes",
            .help = "for CPUs and a few centroids: the metric itself, a point to each lane",
            .needs_fp64 = true,
            .unsupported = lanes_unsupported,
        },
    .screen = SCREEN_DIRECT,
    .state_bytes = sizeof(struct lanes),
    .prepare = lanes_prepare,
    .search = lanes_search,
};
