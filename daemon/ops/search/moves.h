/* The rows of a base that have moved since the last search, packed by themselves. A query then
 * meets only those, and has bounds that stand for the rest. kernels/search/moves.h is the kernels'
 * half. */
#pragma once

#include "daemon/ops/search/pack.h"

struct moves {
    struct buffer *bounds; /* NULL if the base is too small to gain */
    struct packed packed;
    struct buffer *table; /* a word for each row, true if it has moved; then the list of those */
    uint32_t *host_table;
    uint64_t padded_rows; /* of this search; 0 if it must screen the whole base */
    uint64_t unrenewed;   /* rows that have moved since that was last done */
};

/* `whole` is the packing of the whole base. */
void moves_prepare(struct run *run, struct searcher *searcher, struct moves *moves,
                   const struct packed *whole);

/* Before each search. */
void moves_pack(struct run *run, struct searcher *searcher, struct moves *moves);
