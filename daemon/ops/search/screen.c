#include "daemon/ops/search/screen.h"

#define QUERY_TILE 6
#define MOST_SEGMENT_VALUES (1 << 23) /* which bounds a work-item's work, above the fewest rows */

struct program screen_program(const struct run *run, const struct searcher *s,
                              const struct kernel_source *source)
{
    const struct row_set packed = {.layout = &(const struct gc_layout){.dtype = GC_FLOAT32}};
    const struct measure measure =
        s->variant->screen == SCREEN_DIRECT ? s->measure : (struct measure){0, GC_FLOAT32};
    struct program program = rows_program(source, measure, &packed, &packed);
    program_define(&program, OPTION_SCREEN, s->variant->screen);
    program_define(&program, OPTION_LANES, screen_lanes(run->device));
    return program;
}

/* Long segments leave few scores. But two near rows in one group have all of it judged, so there
 * must be many more groups than answers. */
static uint64_t segment_rows(const struct searcher *s, const struct screener *c)
{
    const struct search *search = &s->search;
    const uint64_t n = search->base.rows.count;
    uint64_t rows = clamp_u64(floor_pow2(n / 1024), s->knobs[KNOB_SEGMENT], MOST_SEGMENT_ROWS);
    while (rows > max_u64(c->loop.tile_rows, 64) &&
           (ceil_div(n, rows) * c->screened.lanes < 64 * (search->k + search->exclude_self - 1) ||
            round_up(n, rows) > n + n / 16 || rows * search->queries.columns > MOST_SEGMENT_VALUES))
        rows /= 2;
    return rows;
}

static void shape_settler(const struct run *run, const struct searcher *s, struct screener *c)
{
    const struct screen *screen = &c->screened.screen;
    const uint64_t wanted = s->search.k + s->search.exclude_self;
    c->settler = settler_new(run, s, &source_search_settle, screen->segments * screen->segment_rows,
                             screen->segments);
    program_define(&c->settler.judging.program, OPTION_LANES, c->screened.lanes);
    program_define(&c->settler.judging.program, OPTION_BUCKETS,
                   wanted == 1    ? 1
                   : wanted <= 32 ? 256
                                  : 1024);
}

void screener_prepare(struct run *run, const struct searcher *s, struct screener *c)
{
    const struct search *search = &s->search;
    struct screen *screen = &c->screened.screen;
    c->screened.lanes = screen_lanes(run->device);
    screen->columns = (uint32_t)search->queries.columns;
    screen->padded_columns = (uint32_t)c->loop.padded_columns;
    screen->segment_rows = (uint32_t)segment_rows(s, c);
    screen->segments = ceil_div(search->base.rows.count, screen->segment_rows);
    shape_settler(run, s, c);

    const uint64_t row_bytes = packed_row_bytes(s, screen->padded_columns),
                   spare_bytes = packed_spare_bytes(run->device);
    c->piece_segments =
        clamp_u64((rows_bytes(&search->base) + spare_bytes) / (row_bytes * screen->segment_rows), 1,
                  screen->segments);
    c->packed = packed_new(run, s, screen->padded_columns, c->loop.tile_rows,
                           c->piece_segments * screen->segment_rows);

    const uint64_t queries = round_up(search->queries.rows.count, c->loop.query_block);
    const uint64_t score_bytes = screen->segments * c->screened.lanes * 2 * sizeof(float);
    c->holds_queries = packed_can_hold(run, search, &c->packed, queries);
    const uint64_t most = min_u64(
        c->holds_queries ? UINT64_MAX : spare_bytes / row_bytes,
        c->piece_segments == screen->segments ? search_cached_queries(run->device) : UINT64_MAX);
    c->chunk_queries =
        search_chunk_queries(run, search, c->loop.query_block,
                             score_bytes + settler_query_bytes(&c->settler, search), most);
    settler_take_room(run, &c->settler, search, c->chunk_queries);
    packed_add_queries(run, &c->packed, c->holds_queries ? queries : c->chunk_queries);
    c->screened.query_sizes = c->packed.query_sizes;
    c->screened.best_two = run_scratch(run, c->chunk_queries * score_bytes);

    if (s->variant->screen != SCREEN_DIRECT)
        pack_find_centring(run, s, &c->packed);
    if (c->holds_queries)
        pack_queries(run, s, &c->packed, 0, queries);
}

void screener_prepare_in_registers(struct run *run, struct searcher *s,
                                   const struct kernel_source *source)
{
    struct screener *c = s->state;
    const bool on_gpu = run->device->is_gpu;
    const uint64_t columns = s->search.queries.columns, group_size = on_gpu ? 128 : 1;
    c->kernel = &kernel_screen_registers;
    c->loop = (struct main_loop){round_up(columns, 8), on_gpu ? QUERY_TILE : 8 * QUERY_TILE,
                                 screen_lanes(run->device), group_size, group_size};
    c->program = screen_program(run, s, source);
    program_define(&c->program, OPTION_GROUP, group_size);
    program_define(&c->program, OPTION_FEW_COLUMNS, on_gpu && columns < 8 ? columns : 0);
    program_define(&c->program, OPTION_TOGETHER, QUERY_TILE);
    program_define(&c->program, OPTION_BLOCK, c->loop.query_block);
    screener_prepare(run, s, c);
}

/* The chunk's blocks of queries, against `count` segments from `first` on, which are packed. */
static void screen_piece(struct run *run, const struct searcher *s, const struct screener *c,
                         struct chunk chunk, uint64_t first, uint64_t count)
{
    const uint64_t block = c->loop.query_block, blocks = ceil_div(chunk.count, block);
    struct screen screen = c->screened.screen;
    FOR_STEPS (step, run, .total = blocks * count, .row = count,
               .granule = run->device->compute_units * c->loop.group_tiles,
               .flops =
                   searcher_screening_flops(s, min_u64(block, chunk.count) * screen.segment_rows)) {
        const uint64_t query = step.first / count * block, segment = step.first % count;
        screen.first_query = c->screened.screen.first_query + query;
        screen.queries = min_u64(ceil_div(step.count, count) * block, chunk.count - query);
        screen.first_row = segment * screen.segment_rows;
        screen.segment_count = min_u64(step.count, count);
        screen.first_score = query * screen.segments + first + segment;
        RUN_LAUNCH(run, &c->program, c->kernel,
                   main_loop_groups(&c->loop, run->device, screen.queries, screen.segment_count),
                   c->loop.group_size, .queries = c->packed.queries, .base = c->packed.base,
                   .row_biases = c->packed.row_biases, .best_two = c->screened.best_two,
                   .s = screen);
        search_report(run, &s->search, chunk,
                      (double)(first * blocks + step.first + step.count) /
                          (double)(blocks * screen.segments));
    }
}

/* A base that fits is packed for the first chunk only; a larger one passes through in pieces. */
static void screen_chunk(struct run *run, const struct searcher *s, struct screener *c,
                         struct chunk chunk)
{
    struct screen *screen = &c->screened.screen;
    const uint64_t segments = screen->segments, rows = screen->segment_rows;
    screen->first_query = c->holds_queries ? chunk.first : 0;
    if (!c->holds_queries)
        pack_queries(run, s, &c->packed, chunk.first, round_up(chunk.count, c->loop.query_block));
    for (uint64_t first = 0; first < segments && run_ok(run); first += c->piece_segments) {
        const uint64_t count = min_u64(c->piece_segments, segments - first);
        if (chunk.first == 0 || c->piece_segments < segments)
            pack_base(run, s, &c->packed, first * rows, count * rows);
        screen_piece(run, s, c, chunk, first, count);
    }
}

void screener_search(struct run *run, struct searcher *s, struct buffer *index,
                     struct buffer *distance)
{
    struct screener *c = s->state;
    const uint64_t queries = s->search.queries.rows.count;
    for (uint64_t first = 0; first < queries && run_ok(run); first += c->chunk_queries) {
        const struct chunk chunk = {first, min_u64(c->chunk_queries, queries - first)};
        screen_chunk(run, s, c, chunk);
        settler_run(run, s, &c->settler, c->screened, chunk, index, distance);
    }
}
