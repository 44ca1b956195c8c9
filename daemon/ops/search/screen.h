/* A search in two parts: a screen keeps the best two scores of each group of base rows, and those
 * say what must be settled. */
#pragma once

#include "daemon/ops/primitives/main_loop.h"
#include "daemon/ops/search/candidates.h"
#include "daemon/ops/search/packed_base.h"
#include "daemon/ops/search/settle.h"

struct screener {
    /* The variant's. */
    struct program program;
    KERNEL_LIKE(kernel_screen_registers) kernel;
    struct main_loop loop;

    /* If not NULL, it hears how many candidates each chunk has, and may decline. */
    void (*weigh)(struct run *run, const struct searcher *searcher, struct screener *screener,
                  struct chunk chunk, struct candidates candidates);

    struct screened screened;
    struct buffer *best_two;
    uint64_t table_bytes; /* the room in that */
    struct packed packed;
    struct prepared record;
    bool lists; /* and so it settles with the lister, and not the settler */
    struct lister lister;
    struct settler settler;
    uint64_t chunk_queries, piece_rows; /* the most that are in hand at once */
    bool holds_queries, holds_base;     /* all of them stay packed */
};

/* How many groups a segment's rows are dealt round. */
static inline uint64_t screen_lanes(const struct run *run, const struct searcher *searcher)
{
    return searcher->variant->lanes ? searcher->variant->lanes : run->device->is_gpu ? 8 : 16;
}

/* Starts the program of a screen, which sees only packed rows. */
struct program screen_program(const struct run *run, const struct searcher *searcher,
                              const struct kernel_source *source);

void screener_prepare(struct run *run, struct searcher *searcher, struct screener *screener);

/* The `search` of a variant whose state begins with a screener. */
void screener_search(struct run *run, struct searcher *searcher, struct buffer *index,
                     struct buffer *distance);

/* The `prepare` of one that screens with kernels/search/registers.h. */
void screener_prepare_in_registers(struct run *run, struct searcher *searcher,
                                   const struct kernel_source *source);
