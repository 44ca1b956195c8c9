#include "daemon/ops/search/pack.h"

#define SPARE_BYTES (48 * MIB)
#define READ_AHEAD_ROWS 64 /* the tensor screen loads this far past the base, and ignores it */

uint64_t packed_row_bytes(const struct searcher *s, uint64_t padded_columns)
{
    const int screen = s->variant->screen;
    return padded_columns * gc_dtype_size(screen == SCREEN_TENSOR    ? GC_FLOAT16
                                          : screen == SCREEN_PRODUCT ? GC_FLOAT32
                                                                     : s->measure.real);
}

struct packed packed_new(struct run *run, const struct searcher *s, uint64_t padded_columns,
                         uint64_t tile_rows, uint64_t base_rows)
{
    struct packed p = {padded_columns, packed_row_bytes(s, padded_columns), tile_rows};
    base_rows += s->variant->screen == SCREEN_TENSOR ? READ_AHEAD_ROWS : 0;
    p.centre = run_scratch(run, padded_columns * sizeof(double));
    p.base = run_scratch(run, base_rows * p.row_bytes);
    p.row_biases = run_scratch(run, base_rows * sizeof(float));
    return p;
}

void packed_add_queries(struct run *run, struct packed *p, uint64_t count)
{
    p->queries = run_scratch(run, count * p->row_bytes);
    p->query_sizes = run_scratch(run, count * 2 * sizeof(float));
}

uint64_t packed_spare_bytes(const struct device *device)
{
    return min_u64(SPARE_BYTES, device->budget_bytes / 16);
}

bool packed_can_hold(const struct run *run, const struct search *search, const struct packed *p,
                     uint64_t count)
{
    return count * p->row_bytes <=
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
    const bool on_gpu = run->device->is_gpu;
    const uint64_t rows_each = on_gpu ? 1 : 64;
    struct measure measure = s->measure;
    if (measure.metric != GC_COSINE && measure.metric != GC_DOT) /* the rest are centred alike */
        measure.metric = GC_SQEUCLIDEAN;
    struct packer packer = {rows_program(&source_search_pack, measure, set, set), on_gpu ? 256 : 1};
    define_centring(&packer.program, run->device, set);
    packer.group_rows =
        packer.group_size * rows_each / (s->variant->screen == SCREEN_TENSOR ? 4 : 1);
    program_define(&packer.program, OPTION_SCREEN, s->variant->screen);
    program_define(&packer.program, OPTION_GROUP, packer.group_size);
    program_define(&packer.program, OPTION_ROWS_EACH, rows_each);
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
                 uint64_t first, uint64_t count)
{
    const struct row_set *set = is_base ? &s->search.base : &s->search.queries;
    const struct packer packer = packer_for(run, s, set);
    FOR_STEPS (step, run, .total = count, .granule = packer.group_rows,
               .bytes = 3.0 * (double)p->row_bytes)
        RUN_LAUNCH(run, &packer.program, &kernel_pack_rows, ceil_div(step.count, packer.group_rows),
                   packer.group_size, SET_ARGS(set, p->centre, s->status),
                   .first = first + step.first, .count = step.count, .to = step.first,
                   .padded_columns = p->padded_columns, .tile_rows = is_base ? p->tile_rows : 1,
                   .is_base = is_base, .packed = is_base ? p->base : p->queries,
                   .sizes = is_base ? p->row_biases : p->query_sizes);
}

void pack_base(struct run *run, const struct searcher *s, const struct packed *p, uint64_t first,
               uint64_t count)
{
    pack(run, s, p, true, first, count);
}

void pack_queries(struct run *run, const struct searcher *s, const struct packed *p, uint64_t first,
                  uint64_t count)
{
    pack(run, s, p, false, first, count);
}
