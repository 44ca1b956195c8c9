#include "daemon/ops/search/tree_build.h"

#include "daemon/ops/primitives/curve.h"
#include "daemon/ops/primitives/elementwise.h"
#include "daemon/store/prepared.h"

/* Appended rows are put in order by themselves, as a run at the tree's end. A run takes in the one
 * before it unless that is over RUN_RATIO times as long, so there are few, and a row is seldom
 * sorted. */
#define RUN_RATIO 8
#define MOST_RUNS 8

#define TREE_PURPOSE 0x100 /* which no packed base has */
#define SPARE_ROW_BYTES 64

enum { BUFFER_POINTS, BUFFER_BOXES, BUFFER_LOWEST };

struct tree_notes {
    struct period period;
    uint64_t run_count;
    uint32_t run_starts[MOST_RUNS];
};
_Static_assert(sizeof(struct tree_notes) <= sizeof((struct prepared){0}.notes), "notes must fit");

static struct tree shape_of(uint64_t rows, uint64_t width)
{
    uint64_t blocks = ceil_div(rows, width);
    struct tree shape = {rows, .starts = {0, blocks}};
    do {
        blocks = ceil_div(blocks, width);
        shape.top++;
        shape.starts[shape.top + 1] = shape.starts[shape.top] + blocks;
    } while (blocks > 1);
    return shape;
}

struct program tree_program(const struct kernel_source *source, enum gc_metric metric,
                            const struct search *search, const struct row_set *set,
                            const struct built_tree *tree)
{
    struct program program = points_program(source, metric, set, tree->dtype, &search->space);
    program_define(&program, OPTION_WIDTH, tree->width);
    return program;
}

static struct elementwise builder_new(const struct run *run, const struct search *search,
                                      const struct built_tree *tree)
{
    return elementwise_of(
        run->device,
        tree_program(&source_search_tree_build, GC_SQEUCLIDEAN, search, &search->base, tree), 1,
        512);
}

static void fill_levels(struct run *run, const struct elementwise *b, const struct built_tree *tree,
                        struct buffer *lowest, struct buffer *boxes)
{
    for (uint32_t level = 1; level <= tree->shape.top; level++)
        FOR_STEPS (step, run, .total = tree_level_lanes(tree, level), .granule = b->in_group,
                   .bytes = boxes ? 512 : 64)
            RUN_ELEMENTWISE(run, b, &kernel_fill_level, step, .points = tree->points,
                            .tree = tree->shape, .level = level, STEP_ARGS(step), .lowest = lowest,
                            .boxes = boxes);
}

void tree_hide(struct run *run, const struct search *search, const struct built_tree *tree,
               const struct buffer *visible, struct buffer *shown)
{
    const struct elementwise b = builder_new(run, search, tree);
    FOR_STEPS (step, run, .total = tree_level_lanes(tree, 0), .granule = b.in_group, .bytes = 64)
        RUN_ELEMENTWISE(run, &b, &kernel_hide_points, step, .lowest = tree->lowest,
                        .visible = visible, .first_visible = search->base.first_row,
                        STEP_ARGS(step), .shown = shown);
    fill_levels(run, &b, tree, shown, NULL);
}

/* The first `kept` rows stay as they are in `old`. */
static void build(struct run *run, const struct search *search, struct built_tree *tree,
                  const struct prepared *old, uint64_t kept)
{
    const struct elementwise b = builder_new(run, search, tree);
    const uint64_t point_bytes = search->base.columns * gc_dtype_size(tree->dtype);
    const uint64_t leaf_lanes = tree_level_lanes(tree, 0);
    tree->points = run_scratch(run, leaf_lanes * point_bytes);
    tree->boxes = run_scratch(run, (tree_lanes(tree) - leaf_lanes) * 2 * point_bytes);
    tree->lowest = run_scratch(run, tree_lanes(tree) * sizeof(uint32_t));
    if (kept) {
        run_copy(run, tree->points, 0, old->buffers[BUFFER_POINTS],
                 round_up(kept, tree->width) * point_bytes);
        run_copy(run, tree->lowest, 0, old->buffers[BUFFER_LOWEST], kept * sizeof(uint32_t));
    }
    curve_order(run, &search->base, &search->space, kept, tree->lowest);
    FOR_STEPS (step, run, .total = leaf_lanes - kept, .granule = b.in_group, .bytes = 128)
        RUN_ELEMENTWISE(run, &b, &kernel_fill_leaves, step,
                        POINT_ARGS(&search->base, &search->space), .first = kept + step.first,
                        .end = kept + step.first + step.count, .lowest = tree->lowest,
                        .points = tree->points);
    fill_levels(run, &b, tree, tree->lowest, tree->boxes);
}

/* Adds a run for the rows from `start` to `end`, and returns where it begins after merging. */
static uint64_t add_run(struct tree_notes *notes, uint64_t start, uint64_t end)
{
    while (notes->run_count > 0 &&
           (notes->run_count == MOST_RUNS ||
            start - notes->run_starts[notes->run_count - 1] <= RUN_RATIO * (end - start)))
        start = notes->run_starts[--notes->run_count];
    return notes->run_starts[notes->run_count++] = start;
}

/* Leaves *record with no rows if there is none that the base begins with. */
static struct tree_notes find(struct run *run, const struct search *search, struct prepared *record)
{
    const struct tree_notes none = {search->space.period};
    struct tree_notes notes;
    struct prepared found;
    if (!search->resident.array || !run_ok(run) ||
        !prepared_find(search->resident.array, search->resident.buffer, record->key, &found))
        return none;
    for (int i = 0; i < MAX_PREPARED_BUFFERS; i++)
        run_hold(run, found.buffers[i]);
    memcpy(&notes, found.notes, sizeof notes);
    if (found.rows > search->base.rows.count ||
        memcmp(&notes.period, &none.period, sizeof none.period) != 0)
        return none;
    *record = found;
    return notes;
}

struct built_tree tree_take(struct run *run, struct searcher *s, uint64_t width)
{
    const struct search *search = &s->search;
    const struct row_set *base = &search->base;
    const uint64_t rows = base->rows.count;
    /* A point that has been wrapped may need every bit. */
    const enum gc_dtype dtype = search->space.is_periodic || run->device->flushes_denormals
                                    ? GC_FLOAT64
                                    : rows_real_type(base->layout, base->layout);
    struct prepared record = {{TREE_PURPOSE, width << 8 | dtype << 1 | search->space.is_periodic}};
    struct tree_notes notes = find(run, search, &record);
    struct built_tree tree = {shape_of(rows, width),
                              width,
                              dtype,
                              record.buffers[BUFFER_POINTS],
                              record.buffers[BUFFER_BOXES],
                              record.buffers[BUFFER_LOWEST]};
    if (record.rows == rows)
        return tree;

    searcher_inspect_base(run, s, record.rows);
    const uint64_t kept = add_run(&notes, record.rows, rows);
    build(run, search, &tree, &record, kept);
    if (!search->resident.array)
        return tree;
    run_wait(run); /* so that other queues may use it */
    run_count(run, "prepared_rows", rows - kept);
    record = (struct prepared){record.key, rows, {tree.points, tree.boxes, tree.lowest}};
    memcpy(record.notes, &notes, sizeof notes);
    if (run_ok(run))
        prepared_leave(search->resident.array, search->resident.buffer, &record,
                       rows * (base->columns * sizeof(float) + SPARE_ROW_BYTES));
    return tree;
}
