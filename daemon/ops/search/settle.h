/* Settling in one kernel, in which a subgroup judges a query's candidates and keeps the k nearest
 * in a heap. It suits many queries and a small k. The kernels' half is kernels/search/settle.h. */
#pragma once

#include "daemon/ops/search/variant.h"

struct settler {
    struct judging judging;
    uint64_t most_work; /* that one query can cost */
    uint64_t budget;    /* of a subgroup in one launch; 0 if no query could spend it */
    struct buffer *keys, *bookmarks[2];
};

/* For a query that has up to `rows` candidates, in that many segments. The caller adds the source's
 * own options. */
struct settler settler_new(const struct run *run, const struct searcher *searcher,
                           const struct kernel_source *source, uint64_t rows, uint64_t segments);

/* The workspace for each query of a chunk, and taking it. */
uint64_t settler_query_bytes(const struct settler *settler, const struct search *search);
void settler_take_room(struct run *run, struct settler *settler, const struct search *search,
                       uint64_t queries);

/* With no screen, `screened` is zeros. */
void settler_run(struct run *run, struct searcher *searcher, const struct settler *settler,
                 struct screened screened, struct chunk chunk, struct buffer *index,
                 struct buffer *distance);
