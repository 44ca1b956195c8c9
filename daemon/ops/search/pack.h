/* Copying rows into the form that a screen reads. The kernels' half is kernels/search/pack.cl. */
#pragma once

#include "daemon/ops/search/variant.h"

struct packed {
    uint64_t padded_columns, row_bytes, query_bytes;
    uint64_t tile_rows; /* of the base */
    struct buffer *centre, *base, *row_biases, *queries, *query_sizes;
};

/* Of the packed values, unless they are bytes. */
enum gc_dtype packed_dtype(const struct searcher *searcher);

/* Has no room for anything yet. */
struct packed packed_shape(const struct searcher *searcher, uint64_t padded_columns,
                           uint64_t tile_rows);

/* Room for that many rows of the base, and for their biases. */
struct buffer *packed_take_rows(struct run *run, const struct searcher *searcher,
                                const struct packed *packed, uint64_t rows);
struct buffer *packed_take_biases(struct run *run, const struct searcher *searcher, uint64_t rows);

/* Makes room for the centre and that many rows of the base, and for no queries yet. */
struct packed packed_new(struct run *run, const struct searcher *searcher, uint64_t padded_columns,
                         uint64_t tile_rows, uint64_t base_rows);
void packed_add_queries(struct run *run, struct packed *packed, uint64_t count);

/* The metric of which the rows' packing is the same. */
enum gc_metric packed_metric(const struct searcher *searcher);

/* What a packed set may take, beyond the set's own size. */
uint64_t packed_spare_bytes(const struct device *device);

/* Whether there is room for all the queries to stay packed, if padded to `count`. */
bool packed_can_hold(const struct run *run, const struct search *search,
                     const struct packed *packed, uint64_t count);

/* Finds the centre and the scale. For a product, it comes before any packing. */
void pack_find_centring(struct run *run, const struct searcher *searcher,
                        const struct packed *packed);

/* `count` rows from `first` on, padding included, go to the start of their buffer; or for the base,
 * to its row `to`. */
void pack_base(struct run *run, const struct searcher *searcher, const struct packed *packed,
               uint64_t first, uint64_t count, uint64_t to);
void pack_queries(struct run *run, const struct searcher *searcher, const struct packed *packed,
                  uint64_t first, uint64_t count);

/* The rows of the base that `chosen` lists as words, from its `first` on. One past the end stands
 * for padding. */
void pack_chosen(struct run *run, const struct searcher *searcher, const struct packed *packed,
                 const struct buffer *chosen, uint64_t first, uint64_t count);
