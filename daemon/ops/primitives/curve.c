#include "daemon/ops/primitives/curve.h"

#include "daemon/ops/primitives/elementwise.h"
#include "daemon/ops/primitives/sort_pairs.h"

/* A key has some 20 bits for each of three columns. Where that leaves many points in one cell, as
 * it does if one point is very far from the rest, another round gives each cell a curve of its own.
 */
#define MOST_ROUNDS 8

struct sorter {
    const struct row_set *set;
    const struct space *space;
    struct elementwise items;
    struct pairs pairs;
    struct buffer *spare, *offsets, *extents, *word;
};

#define FOR_PLACES(step, run, s)                                                                   \
    FOR_STEPS (step, run, .total = (s)->pairs.list.count, .granule = (s)->items.in_group,          \
               .bytes = 128, .flops = 1000)

static void sort_runs(struct run *run, struct sorter *s)
{
    run_fill(run, s->extents, 0, 0, s->pairs.list.count * sizeof(uint32_t));
    FOR_PLACES(step, run, s)
    RUN_ELEMENTWISE(run, &s->items, &kernel_measure_runs, step, POINT_ARGS(s->set, s->space),
                    .pairs = s->pairs.buffer, STEP_ARGS(step), .extents = s->extents);
    FOR_PLACES(step, run, s)
    RUN_ELEMENTWISE(run, &s->items, &kernel_key_runs, step, POINT_ARGS(s->set, s->space),
                    .extents = s->extents, STEP_ARGS(step), .pairs = s->pairs.buffer);
    sort_pairs(run, &s->pairs, &s->spare);
}

static uint32_t read_word(struct run *run, const struct sorter *s)
{
    uint32_t word;
    run_read(run, &word, s->word, 0, sizeof word);
    return word;
}

/* Returns whether another round would improve it. */
static bool write_order(struct run *run, const struct sorter *s, uint64_t first,
                        struct buffer *order)
{
    run_fill(run, s->word, 0, 0, sizeof(uint32_t));
    FOR_PLACES(step, run, s)
    RUN_ELEMENTWISE(run, &s->items, &kernel_read_order, step, POINT_ARGS(s->set, s->space),
                    .pairs = s->pairs.buffer, .count = s->pairs.list.count, STEP_ARGS(step),
                    .first_place = first, .order = order, .is_crowded = s->word);
    return read_word(run, s);
}

static void split_runs(struct run *run, struct sorter *s)
{
    struct buffer *split = s->spare;
    FOR_PLACES(step, run, s)
    RUN_ELEMENTWISE(run, &s->items, &kernel_split_runs, step, .pairs = s->pairs.buffer,
                    .count = s->pairs.list.count, STEP_ARGS(step), .split = split,
                    .offsets = s->offsets, .longest = s->word);
    s->spare = s->pairs.buffer;
    s->pairs.buffer = split;
    s->pairs.longest = read_word(run, s);
}

void curve_order(struct run *run, const struct row_set *set, const struct space *space,
                 uint64_t first, struct buffer *order)
{
    const bool is_gpu = run->device->is_gpu;
    const uint64_t count = set->rows.count - first;
    const int scratch_count = run->scratch_count;
    struct sorter s = {set, space,
                       elementwise_of(run->device,
                                      points_program(&source_primitives_curve, GC_SQEUCLIDEAN, set,
                                                     GC_FLOAT32, space),
                                      2, 1024)};
    program_define(&s.items.program, OPTION_LANES, is_gpu ? 1 : 16);
    s.offsets = run_scratch(run, (count + 1) * sizeof(uint64_t));
    s.pairs = (struct pairs){run_scratch(run, count * PAIR_BYTES), s.offsets, {count, 1}, count};
    s.spare = run_scratch(run, count * PAIR_BYTES);
    s.extents = run_scratch(run, count * sizeof(uint32_t));
    s.word = run_scratch(run, sizeof(uint32_t));
    FOR_PLACES(step, run, &s)
    RUN_ELEMENTWISE(run, &s.items, &kernel_begin_run, step, .first_row = first, .count = count,
                    STEP_ARGS(step), .pairs = s.pairs.buffer, .offsets = s.offsets);
    for (int round = 1;; round++) {
        sort_runs(run, &s);
        if (!write_order(run, &s, first, order) || round == MOST_ROUNDS)
            break;
        split_runs(run, &s);
    }
    run_release(run, scratch_count);
}
