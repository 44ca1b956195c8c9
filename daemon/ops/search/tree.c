/* No screen, but a tree of boxes, so that most pairs are never looked at. The kernels' half is
 * kernels/search/tree_walk.h. */
#include "daemon/ops/primitives/addressing.h"
#include "daemon/ops/primitives/curve.h"
#include "daemon/ops/search/tree_build.h"

#include <math.h>

#define BUDGET 2048         /* blocks that a query visits in one launch */
#define USUAL_VISITS 24     /* in three columns */
#define FEWEST_ORDERED 4096 /* queries that it pays to put in order */
#define MOST_CHUNK_QUERIES (1 << 20)
#define MOST_HELD 32         /* neighbours, by one walk in float64 */
#define MOST_SCREENED 64     /* and by one of the screen */
#define MOST_SCREENED_K 512  /* past which too many queries are ambiguous */
#define MOST_RADIUS_POWER 50 /* of two, either way, whose square float32 has room for */
#define MOST_PACKET_COLUMNS 4
#define MOST_PACKET_K 128
#define CORE_PAIRS (1 << 16) /* that are listed before they are collected */

enum { KNOB_WIDTH, KNOB_GROUP, KNOB_SCREEN_BITS, KNOB_PACKET };

struct walker {
    struct built_tree tree;
    uint64_t budget, held, each, chunk_queries;
    struct buffer *order, *bookmarks, *unfinished[2], *tally;
    struct buffer *shown, *compact, *pairs;
    bool in_float32; /* as kernels/search/tree_rough.h has it */
    bool screens, has_packets;
    struct buffer *ambiguous; /* with either: a byte for each query */
    uint64_t capacity;        /* of `pairs` */
};

/* One search. */
struct walk {
    struct program program;
    int finds;
    struct walking walking;
    const struct buffer *lowest, *askers;
    struct buffer *index, *distance, *ambiguous;
    uint64_t leaves, ambiguous_count, alone_count;
};

static const char *tree_unsupported(const struct plan *plan, const struct device *device)
{
    const struct search_shape shape = search_shape_of(plan);
    return shape.base_moves                                      ? "the centroids move"
           : shape.metric == GC_COSINE || shape.metric == GC_DOT ? "it does not take cosine or dot"
           : shape.queries.shape[1] > MOST_TREE_COLUMNS          ? "rows have over 16 columns"
           : max_u64(shape.base_rows, shape.queries.shape[0]) > MOST_LISTED_ROWS
               ? "there are 2^32 rows or more"
               : NULL;
}

/* By one walk. The screen's slots are in local memory. */
static uint64_t held_neighbours(const struct run *run, const struct searcher *s, bool screens)
{
    const uint64_t slots = (run->device->local_bytes - KIB) / sizeof(uint32_t) /
                           max_u64(s->knobs[KNOB_GROUP], s->knobs[KNOB_PACKET]);
    const uint64_t most =
        screens ? min_u64(floor_pow2(slots - EXTRA_SLOTS), MOST_SCREENED) : MOST_HELD;
    return clamp_u64(ceil_pow2(s->search.k), 8, most);
}

static void tree_prepare(struct run *run, struct searcher *s)
{
    struct walker *w = s->state;
    const struct search *search = &s->search;
    const struct collector *collector = search->collector;
    const uint64_t queries = search->queries.rows.count;
    w->tree = tree_take(run, s, s->knobs[KNOB_WIDTH]);
    w->budget = BUDGET / (run->device->has_fp64 ? 1 : SOFT_FLOAT64_COST / 4);
    w->in_float32 = w->tree.dtype == GC_FLOAT32 && s->measure.real == GC_FLOAT32 &&
                    s->knobs[KNOB_SCREEN_BITS] == 32 &&
                    (!collector || fabs(log2(search->radius)) < MOST_RADIUS_POWER);
    w->screens = !collector && search->k <= MOST_SCREENED_K && s->knobs[KNOB_SCREEN_BITS] == 32 &&
                 (w->in_float32 || run->device->has_fp64);
    w->held = collector ? 0 : held_neighbours(run, s, w->screens);
    w->each = s->knobs[KNOB_GROUP] == 1 ? 32 : 1;
    if (search->is_in_itself) {
        w->order = w->tree.lowest;
    } else if (queries >= FEWEST_ORDERED) {
        w->order = run_scratch(run, queries * sizeof(uint32_t));
        curve_order(run, &search->queries, &search->space, 0, w->order);
    }
    w->chunk_queries = search_chunk_queries(
        run, s, 1, WALK_BOOKMARK_BYTES(w->held) + 2 * sizeof(uint32_t),
        run->device->is_gpu ? MOST_CHUNK_QUERIES : 4 * search_cached_queries(run->device));
    w->bookmarks = run_scratch(run, w->chunk_queries * WALK_BOOKMARK_BYTES(w->held));
    for (int i = 0; i < 2; i++)
        w->unfinished[i] = run_scratch(run, w->chunk_queries * sizeof(uint32_t));
    w->tally = run_scratch(run, sizeof(struct walk_tally));
    if (search->visible || (collector && collector->members))
        w->shown = run_scratch(run, tree_lanes(&w->tree) * sizeof(uint32_t));
    w->has_packets = !collector && search->is_in_itself && s->knobs[KNOB_PACKET] > 1 &&
                     search->k <= MOST_PACKET_K && search->base.columns <= MOST_PACKET_COLUMNS;
    if (w->screens || w->has_packets)
        w->ambiguous = run_scratch(run, queries);
    if (!collector)
        return;
    if (collector->members)
        w->compact = run_scratch(run, tree_lanes(&w->tree));
    w->capacity = clamp_u64(queries * search->base.rows.count, CORE_PAIRS / 16,
                            min_u64((uint64_t)run->device->compute_units * 2 * CORE_PAIRS,
                                    search_chunk_bytes(run, s) / PAIR_BYTES));
    w->pairs = run_scratch(run, w->capacity * PAIR_BYTES);
}

static struct walk walk_new(const struct searcher *s, const struct kernel_source *source,
                            bool in_packets, struct buffer *index, struct buffer *distance)
{
    const struct walker *w = s->state;
    const struct search *search = &s->search;
    const struct collector *c = search->collector;
    const int finds = c ? c->finds : FINDS_NEAREST;
    const struct buffer *askers = c ? c->askers : NULL;
    struct walk walk = {tree_program(source, search->metric, search, &search->queries, &w->tree),
                        finds,
                        {search_filter(search), c ? c->enough : search->k,
                         .first_query = search->queries.first_row, .budget = w->budget,
                         .capacity = w->capacity,
                         .looks_back = search->is_symmetric && finds != FINDS_COUNTS && !askers,
                         .sees_all = !search->visible && !search->exclude_self},
                        w->tree.lowest,
                        c && finds == FINDS_SETS ? c->members : askers,
                        index,
                        distance};
    /* Boxes can be counted whole if a query counts itself too, and then takes that off. */
    if (finds == FINDS_COUNTS && search->is_in_itself && search->exclude_self && !search->visible) {
        walk.walking.filter.exclude_self = false;
        walk.walking.sees_all = walk.walking.discounts_self = true;
    }
    program_define(&walk.program, OPTION_EACH, w->each);
    program_define(&walk.program, OPTION_GROUP, s->knobs[in_packets ? KNOB_PACKET : KNOB_GROUP]);
    program_define(&walk.program, OPTION_IN_PACKETS, in_packets);
    program_define(&walk.program, OPTION_HELD,
                   source == &source_search_tree_screen ? w->held : min_u64(w->held, MOST_HELD));
    define_dtype(&walk.program, OPTION_OUT, search->distance_dtype);
    if (source != &source_search_tree)
        program_define(&walk.program, OPTION_IN_FLOAT32, w->in_float32);
    if (c) {
        program_define(&walk.program, OPTION_FINDS, finds);
        program_define(&walk.program, OPTION_GRAB, w->each > 1 ? 64 : 1);
    }
    return walk;
}

static void unite_compact(struct run *run, const struct searcher *s, const struct walk *walk)
{
    const struct walker *w = s->state;
    const uint64_t group_size = s->knobs[KNOB_GROUP], in_group = group_size * w->each;
    FOR_STEPS (step, run, .total = tree_lanes(&w->tree) - tree_level_lanes(&w->tree, 0),
               .granule = in_group, .bytes = 1024)
        RUN_LAUNCH(run, &walk->program, &kernel_unite_compact, ceil_div(step.count, in_group),
                   group_size, .boxes = w->tree.boxes, .lowest = walk->lowest,
                   .tree = w->tree.shape, .radius = s->search.radius, STEP_ARGS(step),
                   .parents = s->search.collector->words, .compact = w->compact);
}

static bool goes_on(const struct run *run, const struct search *search, const struct walk *walk)
{
    return run_ok(run) && (!search->collector || search->collector->finds == walk->finds);
}

/* Hands over what has been listed, and returns how many queries have been put aside. */
static uint64_t read_tally(struct run *run, const struct searcher *s, struct walk *walk)
{
    const struct walker *w = s->state;
    const struct search *search = &s->search;
    struct walk_tally tally;
    run_read(run, &tally, w->tally, 0, sizeof tally);
    walk->leaves += tally.leaves;
    walk->ambiguous_count += tally.ambiguous;
    walk->alone_count += tally.alone;
    if (tally.listed)
        search->collector->take(run, search->collector,
                                (struct judged){w->pairs, min_u64(tally.listed, w->capacity),
                                                search->queries.first_row, search->base.first_row});
    return tally.unfinished;
}

static double visit_flops(const struct searcher *s)
{
    const struct walker *w = s->state;
    return (double)(w->tree.width * (8 * s->search.base.columns + 40));
}

static void launch_walk(struct run *run, const struct searcher *s, const struct walk *walk,
                        const struct step *step, uint64_t group_size, uint64_t in_group,
                        uint64_t round)
{
    const struct walker *w = s->state;
    const struct search *search = &s->search;
    RUN_LAUNCH(run, &walk->program, &kernel_walk_tree, ceil_div(step->count, in_group), group_size,
               POINT_ARGS(&search->queries, &search->space), .points = w->tree.points,
               .boxes = w->tree.boxes, .lowest = walk->lowest, .tree = w->tree.shape,
               .order = w->order, .askers = walk->askers, .w = walk->walking, STEP_ARGS(*step),
               .resumed = round ? w->unfinished[(round - 1) % 2] : NULL,
               .unfinished = w->unfinished[round % 2], .bookmarks = w->bookmarks, .tally = w->tally,
               .radius = search->radius,
               .counts_or_parents = search->collector ? search->collector->words : NULL,
               .compact = w->compact, .pairs = w->pairs, .index = walk->index,
               .distance = walk->distance, .ambiguous = walk->ambiguous);
}

/* Each round takes the queries that were put aside in the one before. */
static void walk_chunk(struct run *run, const struct searcher *s, struct walk *walk,
                       struct chunk chunk)
{
    const struct walker *w = s->state;
    const struct search *search = &s->search;
    const uint64_t group_size = s->knobs[KNOB_GROUP], in_group = group_size * w->each;
    walk->walking.first_place = chunk.first;
    for (uint64_t round = 0, left = chunk.count; left > 0 && goes_on(run, search, walk); round++) {
        run_fill(run, w->tally, 0, 0, sizeof(struct walk_tally));
        FOR_STEPS (step, run, .total = left, .granule = in_group * run->device->compute_units,
                   .flops = (round ? (double)w->budget : USUAL_VISITS) * visit_flops(s),
                   .worst_flops = (double)w->budget * visit_flops(s),
                   .kind = 4 * walk->finds + 2 * (walk->ambiguous != NULL) + (round > 0))
            launch_walk(run, s, walk, &step, group_size, in_group, round);
        left = read_tally(run, s, walk);
        search_report(run, search, chunk, 1 - (double)left / (double)chunk.count);
    }
}

/* Takes the `asking` queries that are exact->askers, or all, and leaves there those that it has not
 * answered. Returns how many that is. */
static uint64_t walk_in_packets(struct run *run, const struct searcher *s,
                                const struct kernel_source *source, struct walk *exact,
                                uint64_t asking)
{
    const struct walker *w = s->state;
    const uint64_t size = s->knobs[KNOB_PACKET], queries = s->search.queries.rows.count;
    const double share = fmin((double)(asking * size) / (double)queries, 1);
    struct walk walk = walk_new(s, source, true, exact->index, exact->distance);
    walk.lowest = exact->lowest;
    walk.askers = exact->askers;
    exact->askers = walk.ambiguous = w->ambiguous;
    run_fill(run, w->tally, 0, 0, sizeof(struct walk_tally));
    FOR_STEPS (step, run, .total = queries, .granule = size * run->device->compute_units,
               .bytes = 16, .flops = share * USUAL_VISITS * visit_flops(s),
               .worst_flops = share * (double)w->budget * visit_flops(s),
               .kind = source == &source_search_tree, .is_progress = !walk.askers)
        launch_walk(run, s, &walk, &step, size, size, 0);
    read_tally(run, s, &walk);
    exact->leaves += walk.leaves;
    exact->alone_count += walk.alone_count;
    return walk.ambiguous_count;
}

/* Returns whether the screen saved more than it cost, which it does not among many ties. */
static bool screen_chunk(struct run *run, const struct searcher *s, struct walk *screen,
                         struct walk *exact, struct chunk chunk)
{
    screen->ambiguous_count = 0;
    walk_chunk(run, s, screen, chunk);
    run_count(run, "settled", screen->ambiguous_count);
    exact->askers = screen->ambiguous;
    if (screen->ambiguous_count > 0)
        walk_chunk(run, s, exact, chunk);
    exact->askers = NULL;
    return screen->ambiguous_count < chunk.count / 4;
}

static void tree_search(struct run *run, struct searcher *s, struct buffer *index,
                        struct buffer *distance)
{
    const struct walker *w = s->state;
    const struct search *search = &s->search;
    struct walk walk =
        walk_new(s, search->collector ? &source_search_tree_within : &source_search_tree, false,
                 index, distance);
    const struct buffer *visible =
        search->collector && walk.askers ? search->collector->members : search->visible;
    if (visible) {
        tree_hide(run, search, &w->tree, visible, w->shown);
        walk.lowest = w->shown;
    }
    if (search->collector && walk.finds == FINDS_SETS)
        unite_compact(run, s, &walk);
    struct walk screen = walk_new(s, &source_search_tree_screen, false, index, distance);
    screen.lowest = walk.lowest;
    screen.ambiguous = w->screens && !w->has_packets ? w->ambiguous : NULL;
    const uint64_t queries = search->queries.rows.count;
    uint64_t left = queries;
    if (w->has_packets && w->screens)
        run_count(run, "settled",
                  left = walk_in_packets(run, s, &source_search_tree_screen, &walk, left));
    const uint64_t alone = walk.alone_count;
    if (w->has_packets && left > alone)
        left = alone + walk_in_packets(run, s, &source_search_tree, &walk, left - alone);
    for (uint64_t first = 0; left > 0 && first < queries && goes_on(run, search, &walk);
         first += w->chunk_queries) {
        const struct chunk chunk = {first, min_u64(w->chunk_queries, queries - first)};
        if (!screen.ambiguous)
            walk_chunk(run, s, &walk, chunk);
        else if (!screen_chunk(run, s, &screen, &walk, chunk))
            screen.ambiguous = NULL;
    }
    const uint64_t judged = (screen.leaves + walk.leaves) * w->tree.width;
    run_count(run, "judged", judged);
    searcher_spare_pairs(run, s, judged);
    s->knows_status = true; /* no kernel here sets it */
}

const struct search_variant search_tree = {
    .variant =
        {
            .name = "tree",
            .help = "walks a tree of boxes, in float64",
            .knobs = {{"width", {16, 8}},
                      {"group", {1, 32, 64, 128}},
                      {"bits", {32, 64}},
                      {"packet", {1, 32, 64}}},
            .local_bytes = 16 * KIB,
            .unsupported = tree_unsupported,
        },
    .screen = SCREEN_NONE,
    .skips_pairs = true,
    .state_bytes = sizeof(struct walker),
    .prepare = tree_prepare,
    .search = tree_search,
};
