#include "daemon/ops/search/screen.h"

#include "daemon/ops/search/filter.h"

#include <math.h>

#define QUERY_TILE 6
#define MOST_QUICK_HEAP_K 32
#define LONG_CHUNK_NS 1e6
#define TABLE_BYTES_A_ROW 16 /* that one block of queries may take, however many rows there are */
#define MOST_SEGMENT_VALUES (1 << 23) /* which bounds a work-item's work, above the fewest rows */

struct program screen_program(const struct run *run, const struct searcher *s,
                              const struct kernel_source *source)
{
    const struct row_set packed = {.layout = &(const struct gc_layout){.dtype = GC_FLOAT32}};
    const struct measure measure =
        s->variant->screen == SCREEN_DIRECT ? s->measure : (struct measure){0, GC_FLOAT32};
    struct program program = rows_program(source, measure, &packed, &packed);
    program_define(&program, OPTION_SCREEN, s->variant->screen);
    program_define(&program, OPTION_LANES, screen_lanes(run, s));
    return program;
}

/* A heap is quickest for small k: in a small base, or on a CPU with a query for each core. */
static bool settles_by_list(const struct run *run, const struct searcher *s)
{
    const struct search *search = &s->search;
    const uint64_t rows = search->base.rows.count;
    const bool suits_lists =
        view_full_size(search->resident, rows) > MOST_SEGMENT_ROWS &&
        (run->device->is_gpu || search->queries.rows.count < run->device->compute_units);
    return rows <= MOST_LISTED_ROWS &&
           (search->k == 0 || search->k > MOST_QUICK_HEAP_K || search->visible || suits_lists ||
            s->variant->screen == SCREEN_QUANTISED);
}

static uint64_t least_segment_rows(const struct screener *c)
{
    return max_u64(max_u64(c->loop.tile_rows, 64), 4 * c->screened.lanes);
}

/* The longest segments of up to `rows` that need little padding. */
static uint64_t fitting_rows(const struct searcher *s, const struct screener *c, uint64_t rows)
{
    const uint64_t n = s->search.base.rows.count;
    while (rows > least_segment_rows(c) && (round_up(n, rows) > n + n / 16 ||
                                            rows * s->search.queries.columns > MOST_SEGMENT_VALUES))
        rows /= 2;
    return max_u64(rows, least_segment_rows(c));
}

static uint64_t group_count(const struct searcher *s, const struct screener *c,
                            uint64_t segment_rows)
{
    return ceil_div(s->search.base.rows.count, segment_rows) * c->screened.lanes;
}

/* Whether segments can be half as long, with room for the scores of a block of queries. */
static bool can_halve(const struct run *run, const struct searcher *s, const struct screener *c,
                      uint64_t rows)
{
    const uint64_t queries = min_u64(c->loop.query_block, s->search.queries.rows.count);
    return rows > least_segment_rows(c) &&
           (!c->lists ||
            queries * group_count(s, c, rows / 2) * 2 * sizeof(float) <=
                max_u64(search_chunk_bytes(run, s), TABLE_BYTES_A_ROW * s->search.base.rows.count));
}

/* Long segments leave few scores. But two near rows in one group have all of it judged, so there
 * must be many more groups than candidates. With r of those, about r^2 / 2 in as many as there are
 * groups meet; so with the square root of r times the rows, they add half as many again. */
static uint64_t first_segment_rows(const struct run *run, const struct searcher *s,
                                   const struct screener *c)
{
    const struct search *search = &s->search;
    const uint64_t n = search->base.rows.count, k = min_u64(search->k, n);
    const double candidates =
        (double)max_u64(k, 4) * (s->variant->screen == SCREEN_QUANTISED ? 4 : 1);
    const double groups = c->lists ? fmax(sqrt(candidates * (double)n), 4.0 * (double)k)
                                   : 64.0 * (double)(search->k + search->exclude_self - 1);
    const uint64_t longest = s->variant->screen == SCREEN_QUANTISED ? n >> 14 : n >> 10;
    uint64_t rows = fitting_rows(
        s, c, clamp_u64(floor_pow2(longest), s->knobs[KNOB_SEGMENT], MOST_SEGMENT_ROWS));
    while ((double)group_count(s, c, rows) < groups && can_halve(run, s, c, rows))
        rows /= 2;
    return rows;
}

static void set_segments(const struct searcher *s, struct screener *c, uint64_t rows)
{
    c->screened.screen.segment_rows = (uint32_t)rows;
    c->screened.screen.segments = ceil_div(s->search.base.rows.count, rows);
}

/* Of one query. */
static uint64_t score_bytes(const struct searcher *s, const struct screener *c)
{
    return group_count(s, c, c->screened.screen.segment_rows) * 2 * sizeof(float);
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

/* All of it, if that is not much larger than the base itself; and otherwise room for a piece. */
static void prepare_base(struct run *run, struct searcher *s, struct screener *c)
{
    const struct search *search = &s->search;
    const uint64_t n = search->base.rows.count, segment_rows = c->screened.screen.segment_rows;
    const uint64_t room_bytes = rows_bytes(&search->base) + packed_spare_bytes(run->device);
    c->packed = packed_shape(s, c->loop.padded_columns, c->loop.tile_rows);
    c->piece_rows = segment_rows * clamp_u64(room_bytes / (c->packed.row_bytes * segment_rows), 1,
                                             c->screened.screen.segments);
    c->holds_base = c->piece_rows >= n && !search->base_moves;
    if (!c->holds_base) {
        searcher_inspect_base(run, s, 0);
        c->packed = packed_new(run, s, c->loop.padded_columns, c->loop.tile_rows, c->piece_rows);
        if (s->variant->screen != SCREEN_DIRECT)
            pack_find_centring(run, s, &c->packed);
        return;
    }
    /* Later searches may have longer segments. */
    const uint64_t padded_rows =
        search->resident.array ? round_up(n, fitting_rows(s, c, MOST_SEGMENT_ROWS)) : c->piece_rows;
    packed_base_take(run, s, &c->packed, padded_rows, &c->record);
    if (search->visible || c->record.rows > n) {
        struct buffer *shown = packed_take_biases(run, s, c->piece_rows);
        filter_hide(run, search, c->packed.row_biases, 0, c->piece_rows, shown);
        c->packed.row_biases = shown;
    }
}

void screener_prepare(struct run *run, struct searcher *s, struct screener *c)
{
    const struct search *search = &s->search;
    c->lists = settles_by_list(run, s);
    c->screened.lanes = screen_lanes(run, s);
    c->screened.screen.columns = (uint32_t)search->queries.columns;
    c->screened.screen.padded_columns = (uint32_t)c->loop.padded_columns;
    set_segments(s, c, first_segment_rows(run, s, c));
    if (!c->lists)
        shape_settler(run, s, c);
    prepare_base(run, s, c);

    const uint64_t block = c->loop.query_block,
                   queries = round_up(search->queries.rows.count, block);
    c->holds_queries = packed_can_hold(run, search, &c->packed, queries);
    uint64_t most = min_u64(
        c->holds_queries ? UINT64_MAX : packed_spare_bytes(run->device) / c->packed.query_bytes,
        c->piece_rows >= search->base.rows.count ? search_cached_queries(run->device) : UINT64_MAX);
    if (search->is_symmetric) /* a chunk meets itself twice over */
        most = min_u64(most, max_u64(queries / 16, 2 * block));
    const uint64_t settling_bytes = c->lists ? lister_query_bytes(run, s, &c->screened)
                                             : settler_query_bytes(&c->settler, search);
    c->chunk_queries =
        search_chunk_queries(run, s, block, score_bytes(s, c) + settling_bytes, most);

    const uint64_t in_hand = min_u64(c->chunk_queries, search->queries.rows.count);
    if (c->lists)
        lister_prepare(run, s, &c->lister, &c->screened, in_hand);
    else
        settler_take_room(run, &c->settler, search, in_hand);
    packed_add_queries(run, &c->packed, c->holds_queries ? queries : c->chunk_queries);
    c->screened.query_sizes = c->packed.query_sizes;
    c->table_bytes = in_hand * score_bytes(s, c);
    c->screened.best_two = c->best_two = run_scratch(run, c->table_bytes);
    if (c->holds_queries)
        pack_queries(run, s, &c->packed, 0, queries);
}

void screener_prepare_in_registers(struct run *run, struct searcher *s,
                                   const struct kernel_source *source)
{
    struct screener *c = s->state;
    const bool on_gpu = run->device->is_gpu;
    const uint64_t columns = s->search.queries.columns, group_size = on_gpu ? 128 : 1;
    const uint64_t together = run->device->has_few_registers && s->measure.real == GC_FLOAT64
                                  ? QUERY_TILE / 2
                                  : QUERY_TILE;
    c->kernel = &kernel_screen_registers;
    c->loop = (struct main_loop){round_up(columns, 8), on_gpu ? together : 8 * together,
                                 screen_lanes(run, s), group_size, group_size};
    c->program = screen_program(run, s, source);
    program_define(&c->program, OPTION_GROUP, group_size);
    program_define(&c->program, OPTION_FEW_COLUMNS, on_gpu && columns < 8 ? columns : 0);
    program_define(&c->program, OPTION_TOGETHER, together);
    program_define(&c->program, OPTION_BLOCK, c->loop.query_block);
    screener_prepare(run, s, c);
}

/* The chunk's blocks of queries, against `count` segments from `first` on. The packed rows begin
 * with segment `packed_first`. */
static void screen_piece(struct run *run, const struct searcher *s, const struct screener *c,
                         struct chunk chunk, uint64_t packed_first, uint64_t first, uint64_t count)
{
    const uint64_t block = c->loop.query_block, blocks = ceil_div(chunk.count, block);
    struct screen screen = c->screened.screen;
    FOR_STEPS (step, run, .total = blocks * count, .row = count,
               .granule = run->device->compute_units * c->loop.group_tiles,
               .bytes = (double)(screen.segment_rows * c->packed.row_bytes) / (double)blocks,
               .flops =
                   searcher_screening_flops(s, min_u64(block, chunk.count) * screen.segment_rows)) {
        const uint64_t query = step.first / count * block, segment = step.first % count;
        screen.first_query = c->screened.screen.first_query + query;
        screen.queries = min_u64(ceil_div(step.count, count) * block, chunk.count - query);
        screen.first_row = (first - packed_first + segment) * screen.segment_rows;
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

/* A base that moves is packed for the first chunk; one that does not fit passes through in pieces.
 */
static void screen_chunk(struct run *run, const struct searcher *s, struct screener *c,
                         struct chunk chunk)
{
    const struct search *search = &s->search;
    struct screen *screen = &c->screened.screen;
    const uint64_t segments = screen->segments, rows = screen->segment_rows,
                   piece = c->piece_rows / rows;
    const uint64_t start = c->screened.first_segment =
        search->is_symmetric ? chunk.first / rows : 0;
    screen->first_query = c->holds_queries ? chunk.first : 0;
    if (!c->holds_queries)
        pack_queries(run, s, &c->packed, chunk.first, round_up(chunk.count, c->loop.query_block));
    for (uint64_t first = start / piece * piece; first < segments && run_ok(run); first += piece) {
        const uint64_t count = min_u64(piece, segments - first),
                       skipped = max_u64(start, first) - first;
        if (!c->holds_base && (chunk.first == 0 || piece < segments)) {
            pack_base(run, s, &c->packed, first * rows, count * rows, 0);
            if (search->visible)
                filter_hide(run, search, c->packed.row_biases, first * rows, count * rows,
                            c->packed.row_biases);
        }
        screen_piece(run, s, c, chunk, first, first + skipped, count - skipped);
    }
}

/* What the chunk's crowded groups cost, beside screening it. On a GPU they count for less, since
 * the scores of smaller groups take as long to write as to work out. */
static double crowding_of(const struct run *run, const struct searcher *s, const struct screener *c,
                          struct chunk chunk, struct candidates candidates)
{
    return (double)candidates.crowded * searcher_judging_ns(run, s) /
           searcher_screening_ns(run, s, c->packed.row_bytes, chunk.count) /
           (run->device->is_gpu ? 4 : 1);
}

/* Makes the segments shorter, for the chunks that follow. Each halving takes away about three
 * quarters of the crowding. */
static void thin_out(struct run *run, const struct searcher *s, struct screener *c, double crowding)
{
    uint64_t rows = c->screened.screen.segment_rows;
    for (int halvings = (int)ceil(log2(2 * crowding) / 2);
         halvings > 0 && can_halve(run, s, c, rows); halvings--)
        rows /= 2;
    set_segments(s, c, rows);
    const uint64_t block = c->loop.query_block, bytes = score_bytes(s, c);
    c->chunk_queries =
        clamp_u64(search_chunk_bytes(run, s) / bytes / block * block, block, c->chunk_queries);
    c->lister.queries_at_once = min_u64(c->lister.queries_at_once, c->chunk_queries);
    const uint64_t table_bytes = min_u64(c->chunk_queries, s->search.queries.rows.count) * bytes;
    if (table_bytes > c->table_bytes)
        run_resize(run, &c->best_two, c->table_bytes = table_bytes, 0);
    c->screened.best_two = c->best_two;
}

/* False if the chunk's groups are so crowded that it is better screened again. */
static bool settle_by_list(struct run *run, struct searcher *s, struct screener *c,
                           struct chunk chunk, struct buffer *index, struct buffer *distance)
{
    struct candidates candidates = {0};
    const bool is_settled = lister_settle_at_once(run, s, &c->lister, &c->screened, chunk, index,
                                                  distance, &candidates);
    if (!is_settled)
        candidates = lister_count(run, s, &c->lister, &c->screened, chunk);
    const double crowding = can_halve(run, s, c, c->screened.screen.segment_rows)
                                ? crowding_of(run, s, c, chunk, candidates)
                                : 0;
    const bool starts_again = !is_settled && crowding > 2;
    if (!starts_again && c->weigh)
        c->weigh(run, s, c, chunk, candidates);
    if (!starts_again && !is_settled)
        lister_settle(run, s, &c->lister, &c->screened, chunk, index, distance);
    if (starts_again ||
        (crowding > 0.5 && chunk.first + chunk.count < s->search.queries.rows.count))
        thin_out(run, s, c, crowding);
    return !starts_again;
}

/* A GPU's chunks are long, so one block goes first to find out whether the groups are crowded;
 * unless they were not in the last search. */
static uint64_t first_chunk_queries(const struct run *run, const struct searcher *s,
                                    const struct screener *c)
{
    const bool is_long =
        searcher_screening_ns(run, s, c->packed.row_bytes, c->chunk_queries) > LONG_CHUNK_NS;
    return run->device->is_gpu && c->lists && is_long && !c->record.notes[NOTE_WAS_ROOMY] &&
                   c->chunk_queries >= 4 * c->loop.query_block
               ? c->loop.query_block
               : c->chunk_queries;
}

void screener_search(struct run *run, struct searcher *s, struct buffer *index,
                     struct buffer *distance)
{
    struct screener *c = s->state;
    const uint64_t queries = s->search.queries.rows.count,
                   segment_rows = c->screened.screen.segment_rows;
    for (uint64_t first = 0; first < queries && run_ok(run);) {
        const uint64_t most = first == 0 ? first_chunk_queries(run, s, c) : c->chunk_queries;
        const struct chunk chunk = {first, min_u64(most, queries - first)};
        screen_chunk(run, s, c, chunk);
        if (!c->lists)
            settler_run(run, s, &c->settler, c->screened, chunk, index, distance);
        if (!c->lists || settle_by_list(run, s, c, chunk, index, distance))
            first += chunk.count;
    }
    const bool was_roomy = c->screened.screen.segment_rows == segment_rows;
    if (c->lists && c->record.buffers[0] && c->record.notes[NOTE_WAS_ROOMY] != was_roomy) {
        c->record.notes[NOTE_WAS_ROOMY] = was_roomy;
        packed_base_leave(run, s, &c->packed, c->record);
    }
}
