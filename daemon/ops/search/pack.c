#include "daemon/ops/search/pack.h"

#define SPARE_BYTES (48 * MIB)
#define READ_AHEAD_ROWS 64 /* the tensor screen loads this far past the base, and ignores it */

enum gc_dtype packed_dtype(const struct searcher *s)
{
    const int screen = s->variant->screen;
    return screen == SCREEN_TENSOR                                      ? GC_FLOAT16
           : screen == SCREEN_PRODUCT || s->measure.metric == GC_COSINE ? GC_FLOAT32
                                                                        : s->measure.real;
}

struct packed packed_shape(const struct searcher *s, uint64_t padded_columns, uint64_t tile_rows)
{
    if (s->variant->screen == SCREEN_QUANTISED)
        return (struct packed){padded_columns, padded_columns + QUANTISED_ROW_EXTRA,
                               padded_columns + QUANTISED_QUERY_EXTRA, tile_rows};
    const uint64_t bytes = padded_columns * gc_dtype_size(packed_dtype(s));
    return (struct packed){padded_columns, bytes, bytes, tile_rows};
}

static uint64_t with_read_ahead(const struct searcher *s, uint64_t rows)
{
    return rows + (s->variant->screen == SCREEN_TENSOR ? READ_AHEAD_ROWS : 0);
}

struct buffer *packed_take_rows(struct run *run, const struct searcher *s, const struct packed *p,
                                uint64_t rows)
{
    return run_scratch(run, with_read_ahead(s, rows) * p->row_bytes);
}

struct buffer *packed_take_biases(struct run *run, const struct searcher *s, uint64_t rows)
{
    return run_scratch(run, with_read_ahead(s, rows) * sizeof(float));
}

struct packed packed_new(struct run *run, const struct searcher *s, uint64_t padded_columns,
                         uint64_t tile_rows, uint64_t base_rows)
{
    struct packed p = packed_shape(s, padded_columns, tile_rows);
    p.centre = run_scratch(run, padded_columns * sizeof(double));
    p.base = packed_take_rows(run, s, &p, base_rows);
    p.row_biases = packed_take_biases(run, s, base_rows);
    return p;
}

enum gc_metric packed_metric(const struct searcher *s)
{
    const enum gc_metric metric = s->measure.metric;
    return metric == GC_COSINE || metric == GC_DOT ? metric : GC_SQEUCLIDEAN;
}

void packed_add_queries(struct run *run, struct packed *p, uint64_t count)
{
    p->queries = run_scratch(run, count * p->query_bytes);
    p->query_sizes = run_scratch(run, count * 2 * sizeof(float));
}

uint64_t packed_spare_bytes(const struct device *device)
{
    return min_u64(SPARE_BYTES, device->budget_bytes / 16);
}

bool packed_can_hold(const struct run *run, const struct search *search, const struct packed *p,
                     uint64_t count)
{
    return count * p->query_bytes <=
           (search->queries_are_scratch ? 0 : rows_bytes(&search->queries)) +
               packed_spare_bytes(run->device);
}

struct packer {
    struct program program;
    uint64_t group_size, group_rows;
};

static struct packer packer_for(const struct run *run, const struct searcher *s,
                                const struct row_set *set)
{
    const bool on_gpu = run->device->is_gpu || s->variant->is_for_gpus;
    const uint64_t rows_each = on_gpu ? 1 : 64;
    const uint64_t subgroup = s->variant->screen == SCREEN_TENSOR                         ? 4
                              : !on_gpu || set->layout->column_major || set->columns < 32 ? 1
                              : set->columns < 128                                        ? 4
                                                                                          : 16;
    const struct measure measure = {packed_metric(s),
                                    run->device->has_fp64 ? s->measure.real : GC_FLOAT32};
    struct packer packer = {rows_program(&source_search_pack, measure, set, set), on_gpu ? 256 : 1};
    define_centring(&packer.program, run->device, set);
    packer.group_rows = packer.group_size * rows_each / subgroup;
    program_define(&packer.program, OPTION_SUBGROUP, subgroup);
    program_define(&packer.program, OPTION_SCREEN, s->variant->screen);
    program_define(&packer.program, OPTION_GROUP, packer.group_size);
    program_define(&packer.program, OPTION_ROWS_EACH, rows_each);
    if (s->variant->screen == SCREEN_QUANTISED) {
        program_define(&packer.program, OPTION_RUN_WORDS, s->variant->is_for_gpus ? 4 : 1);
        program_define(&packer.program, OPTION_HAS_BYTE_DOT, run->device->has_byte_dot);
    }
    return packer;
}

void pack_find_centring(struct run *run, const struct searcher *s, const struct packed *p)
{
    const struct row_set *set = s->search.base_moves ? &s->search.queries : &s->search.base;
    const struct packer packer = packer_for(run, s, set);
    RUN_LAUNCH(run, &packer.program, &kernel_find_centre, p->padded_columns, 64,
               SET_ARGS(set, p->centre, s->status));
    FOR_STEPS (step, run, .total = set->rows.count, .granule = packer.group_rows,
               .bytes = 4.0 * (double)set->columns)
        RUN_LAUNCH(run, &packer.program, &kernel_find_extent,
                   ceil_div(step.count, packer.group_rows), packer.group_size,
                   SET_ARGS(set, p->centre, s->status), STEP_ARGS(step));
}

static void pack(struct run *run, const struct searcher *s, const struct packed *p, bool is_base,
                 const struct buffer *chosen, uint64_t first, uint64_t count, uint64_t to)
{
    const struct row_set *set = is_base ? &s->search.base : &s->search.queries;
    const struct packer packer = packer_for(run, s, set);
    FOR_STEPS (step, run, .total = count, .granule = packer.group_rows,
               .bytes = 8.0 * (double)p->padded_columns + (double)p->row_bytes)
        RUN_LAUNCH(run, &packer.program, &kernel_pack_rows, ceil_div(step.count, packer.group_rows),
                   packer.group_size, SET_ARGS(set, p->centre, s->status),
                   .first = first + step.first, .count = step.count, .to = to + step.first,
                   .padded_columns = p->padded_columns, .tile_rows = p->tile_rows,
                   .is_base = is_base, .chosen = chosen, .packed = is_base ? p->base : p->queries,
                   .sizes = is_base ? p->row_biases : p->query_sizes);
}

void pack_base(struct run *run, const struct searcher *s, const struct packed *p, uint64_t first,
               uint64_t count, uint64_t to)
{
    pack(run, s, p, true, NULL, first, count, to);
}

void pack_chosen(struct run *run, const struct searcher *s, const struct packed *p,
                 const struct buffer *chosen, uint64_t first, uint64_t count)
{
    pack(run, s, p, true, chosen, first, count, 0);
}

void pack_queries(struct run *run, const struct searcher *s, const struct packed *p, uint64_t first,
                  uint64_t count)
{
    pack(run, s, p, false, NULL, first, count, 0);
}
