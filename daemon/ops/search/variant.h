/* The interface that each variant of search implements, and what they have in common. */
#pragma once

#include "daemon/ops/search/search.h"

struct search_variant {
    struct variant variant;
    int screen; /* one of SCREEN_NONE and so on */
    bool is_for_gpus;
    bool skips_pairs;   /* so it goes by a collector's `finds` */
    uint64_t lanes;     /* how many groups a segment's rows are dealt round; 0 for the usual */
    size_t state_bytes; /* for searcher->state, which starts as zeros */
    /* The scratch that this takes is the variant's workspace. `search` takes no more. */
    void (*prepare)(struct run *run, struct searcher *searcher);
    void (*search)(struct run *run, struct searcher *searcher, struct buffer *index,
                   struct buffer *distance);
};

extern const struct search_variant search_tree, search_lanes, search_band, search_warpgroups,
    search_tensor, search_quantised, search_quantised_lanes, search_quantised_warpgroups,
    search_tiled, search_product, search_direct, search_plain;

/* The first knob of a variant that screens in segments, and the second of one on tensor cores. */
enum { KNOB_SEGMENT, KNOB_SETTLE_GROUP };

#define SLAB_COLUMNS (1 << 18)      /* the most that are judged at a time */
#define MOST_LISTED_ROWS UINT32_MAX /* that a pair can name */
#define MOST_HEAP_K 512             /* the most that is settled by a heap after a screen */
#define MOST_SEGMENT_ROWS 8192

static inline struct search_shape search_shape_of(const struct plan *plan)
{
    return plan->op->search_shape(plan);
}

/* Why a variant that goes through all pairs cannot run, or NULL; then the same for a screen of each
 * kind. The last is for one of any metric whose work-items each go through the whole base. */
const char *search_pairs_unsupported(const struct plan *plan, const struct device *device);
const char *search_product_unsupported(const struct plan *plan, const struct device *device);
const char *search_direct_unsupported(const struct plan *plan, const struct device *device);
const char *search_few_unsupported(const struct plan *plan, const struct device *device);

/* Whether tensor cores can name each query's nearest row in one pass. */
bool search_can_assign(uint64_t k, uint64_t columns, uint64_t base_rows, bool has_many_queries);

static inline struct pair_of_sets search_pair(const struct search *search)
{
    return (struct pair_of_sets){search->queries.rows, search->base.rows, search->queries.columns};
}

static inline struct filter search_filter(const struct search *search)
{
    return (struct filter){
        search->base.first_row,
        (int64_t)(search->self_offset + search->queries.first_row - search->base.first_row),
        search->exclude_self, search->is_symmetric};
}

/* Checks the rows of the base from `first` on, and under cosine finds their scales. A variant does
 * that before it reads them. */
void searcher_inspect_base(struct run *run, struct searcher *searcher, uint64_t first);

/* What FOR_STEPS is told of that many pairs of rows. */
double searcher_screening_flops(const struct searcher *searcher, uint64_t pairs);
double searcher_judging_flops(const struct searcher *searcher, uint64_t pairs);

/* Rough times, by which ways to search are weighed: to judge one row, and to screen the base. */
double searcher_judging_ns(const struct run *run, const struct searcher *searcher);
double searcher_screening_ns(const struct run *run, const struct searcher *searcher,
                             uint64_t row_bytes, uint64_t queries);

/* Takes off the job's FLOPs and bytes all but those of the pairs that were judged. */
void searcher_spare_pairs(struct run *run, const struct searcher *searcher, uint64_t judged);

void searcher_read_status(struct run *run, struct searcher *searcher);
void searcher_clear_status(struct run *run, const struct searcher *searcher, int word);

/* A program that judges in float64, after a screen of that many segments or none. */
struct judging {
    struct program program;
    uint64_t subgroup, group_size; /* a subgroup takes one query */
};
struct judging searcher_judging(const struct run *run, const struct searcher *searcher,
                                const struct kernel_source *source, uint64_t segments);

/* The queries that are in hand at once. */
struct chunk {
    uint64_t first, count;
};

/* The most that a chunk's workspace should take. */
uint64_t search_chunk_bytes(const struct run *run, const struct searcher *searcher);

/* How many queries a chunk has: a multiple of `block`, up to `most`, each of which takes
 * `query_bytes` of workspace. */
uint64_t search_chunk_queries(const struct run *run, const struct searcher *searcher,
                              uint64_t block, uint64_t query_bytes, uint64_t most);

/* The most queries that are still in a CPU's caches when they settle. */
uint64_t search_cached_queries(const struct device *device);

/* What a screen has left for a chunk. */
struct screened {
    struct screen screen;
    uint64_t lanes;
    uint64_t first_segment; /* those before it have no scores */
    const struct buffer *best_two, *query_sizes;
};

/* Reports that `share` of the chunk is done. */
void search_report(struct run *run, const struct search *search, struct chunk chunk, double share);

/* For a variant that takes each query through the whole base in one launch. */
#define FOR_CHUNKS(name, run, searcher, block, most_queries)                                       \
    FOR_STEPS (name, run, .total = (searcher)->search.queries.rows.count, .granule = (block),      \
               .most = (most_queries),                                                             \
               .bytes = (double)((searcher)->search.queries.columns *                              \
                                 gc_dtype_size((searcher)->measure.real)),                         \
               .flops = searcher_screening_flops(searcher, (searcher)->search.base.rows.count),    \
               .worst_flops =                                                                      \
                   searcher_judging_flops(searcher, (searcher)->search.base.rows.count),           \
               .is_progress = !(searcher)->search.repeats)
