/* Exact nearest neighbours, for nearest, knn and kmeans: screen, then settle. docs/search.md gives
 * the method, and kernels/search/search.h is the kernels' half. */
#pragma once

#include "daemon/ops/band.h"
#include "daemon/ops/sweep.h"

enum screen_kind { SCREEN_NONE, SCREEN_DIRECT, SCREEN_PRODUCT, SCREEN_TENSOR };
enum screen_layout { IN_ITEMS, IN_WARPGROUPS, IN_LANES, IN_BANDS };

/* What tells the variants apart. */
struct screen_choice {
    enum screen_kind kind;
    enum screen_layout layout;
};

/* The plan's facts, which the variants read. */
enum { SEARCH_METRIC, SEARCH_COLUMNS, SEARCH_K, SEARCH_QUERIES, SEARCH_BASE_ROWS, SEARCH_REAL };
enum { KNOB_SEGMENT, KNOB_SETTLE_GROUP, KNOB_TILES, KNOB_WIDTH, KNOB_WARPS };
enum { KNOB_WARPGROUPS = KNOB_TILES, KNOB_SLAB, KNOB_STAGES };

struct screen {
    uint64_t first_query, queries;
    uint64_t first_segment, segment_count, segments;
    uint32_t segment_rows, columns, padded_columns;
};

struct search {
    /* The caller's. The base's buffer and contents may change between runs, but not its shape. */
    struct row_set queries, base;
    enum gc_metric metric;
    uint64_t k;
    bool exclude_self;
    bool base_moves; /* so the queries give the centre and the scale */
    bool is_partial; /* its distances will meet another search's, so must be added the same way */
    bool queries_are_scratch; /* so there is no room for a second copy */
    enum gc_dtype distance_dtype;

    enum screen_kind kind;
    enum screen_layout layout;
    struct pair_of_sets pair;
    struct measure packing; /* what rows are centred in */
    struct screen screen;
    struct program screening, settling;
    struct sweep sweep; /* the screen's shape, also when it is not on tensor cores */
    uint64_t lanes, team, settle_group;
    uint64_t row_bytes;                     /* packed */
    uint64_t chunk_queries, piece_segments; /* the most that are in hand at once */
    bool holds_queries;                     /* all of them stay packed */
    bool assigns;  /* the screen names the nearest and lists its doubts, with no marks */
    bool measures; /* and it also gives the distances */
    struct buffer *doubts, *candidates; /* when it assigns */
    struct buffer *facts, *centre, *packed_queries, *query_sizes, *packed_base, *starts, *marks,
        *keys;
};

/* For an op's check: sets the plan's facts and its FLOPs. */
void search_plan(struct plan *plan, enum gc_metric metric, const struct gc_layout *queries,
                 uint64_t base_rows, uint64_t k);

/* Takes the scratch that every run needs, and packs what will not change. */
void search_begin(struct run *run, struct search *search);

/* Fills `index` and `distance`, both [queries, k]; `distance` may be NULL, which is faster. */
void search_run(struct run *run, struct search *search, struct buffer *index,
                struct buffer *distance);

/* Must follow the last run, and at least every 2^32 queries. Waits, and fails if either set holds a
 * value that is not finite, in which case some of `index` has been left as it was. */
void search_end(struct run *run, struct search *search);

/* The layout of kernels/search/exact.h, for two sets. Returns the size of a team. */
uint64_t exact_program(const struct device *device, const struct kernel_source *source,
                       enum gc_metric metric, const struct row_set *a, const struct row_set *b,
                       uint64_t team, struct program *program);

bool search_suits_lanes(const struct plan *plan, const struct device *device);
bool search_suits_band(const struct plan *plan, const struct device *device);
bool search_suits_tensor(const struct plan *plan, const struct device *device);
bool search_suits_product(const struct plan *plan, const struct device *device);
bool search_suits_direct(const struct plan *plan, const struct device *device);
const char *search_lacks_lanes(const struct plan *plan, const struct device *device);
const char *search_lacks_band(const struct plan *plan, const struct device *device);
const char *search_lacks_warpgroups(const struct plan *plan, const struct device *device);
const char *search_lacks_tensor(const struct plan *plan, const struct device *device);
const char *search_lacks_product(const struct plan *plan, const struct device *device);
const char *search_lacks_direct(const struct plan *plan, const struct device *device);

#define SEARCH_VARIANT(function, word, kind, layout, text, ...)                                    \
    &(const struct variant)                                                                        \
    {                                                                                              \
        .name = (word), .help = (text), .run = (function),                                         \
        .detail = &(const struct screen_choice){kind, layout},                                     \
        .automatic = AUTO_ON_GPU | AUTO_ON_CPU, __VA_ARGS__                                        \
    }

/* The variants of an op whose `run` is `function`, for its list. */
#define SEARCH_VARIANTS(function)                                                                  \
    SEARCH_VARIANT(function, "warpgroups", SCREEN_TENSOR, IN_WARPGROUPS,                           \
                   "screens on an H100's tensor cores, from local memory",                         \
                   .arithmetic = ON_TENSOR_CORES, .suits = search_suits_tensor,                    \
                   .lacks = search_lacks_warpgroups, .feature = WARPGROUP_FEATURE,                 \
                   .knobs = {{"segment", {1024, 128, 256, 512, 2048}},                             \
                             {"settle_group", {64, 32, 128, 256}},                                 \
                             {"warpgroups", {4, 3}},                                               \
                             {"slab", {4, 2}},                                                     \
                             {"stages", {4, 3, 6}}}),                                              \
        SEARCH_VARIANT(function, "tensor", SCREEN_TENSOR, IN_ITEMS,                                \
                       "screens on NVIDIA's tensor cores", .arithmetic = ON_TENSOR_CORES,          \
                       .suits = search_suits_tensor, .lacks = search_lacks_tensor,                 \
                       .knobs = {{"segment", {1024, 128, 256, 512, 2048}},                         \
                                 {"settle_group", {64, 32, 128, 256}},                             \
                                 {"tiles", {4, 2, 3}},                                             \
                                 {"width", {2, 4}},                                                \
                                 {"warps", {4, 2, 8}}}),                                           \
        SEARCH_VARIANT(function, "product", SCREEN_PRODUCT, IN_ITEMS,                              \
                       "screens with a float32 product", .arithmetic = IN_FLOAT32,                 \
                       .suits = search_suits_product, .lacks = search_lacks_product,               \
                       .knobs = {{"segment", {1024, 512, 2048}}}),                                 \
        SEARCH_VARIANT(function, "direct", SCREEN_DIRECT, IN_ITEMS,                                \
                       "screens with the metric itself", .arithmetic = IN_FLOAT32,                 \
                       .suits = search_suits_direct, .lacks = search_lacks_direct,                 \
                       .knobs = {{"segment", {1024, 512, 2048}}}),                                 \
        SEARCH_VARIANT(function, "plain", SCREEN_NONE, IN_ITEMS, "judges every pair in float64")

/* The same, for an op that wants only the nearest. */
#define NEAREST_VARIANTS(function)                                                                 \
    SEARCH_VARIANT(function, "lanes", SCREEN_DIRECT, IN_LANES,                                     \
                   "for CPUs and a few centroids: the metric itself, a point to each lane",        \
                   .suits = search_suits_lanes, .lacks = search_lacks_lanes),                      \
        SEARCH_VARIANT(function, "band", SCREEN_DIRECT, IN_BANDS,                                  \
                       "for GPUs and a few centroids: the metric itself, from local memory",       \
                       .suits = search_suits_band, .lacks = search_lacks_band,                     \
                       .group_size = BAND_GROUP, .local_bytes = BAND_LOCAL_BYTES),                 \
        SEARCH_VARIANTS(function)
