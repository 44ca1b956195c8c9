/* A search in two parts: a screen keeps the best two scores of each group of base rows, and those
 * say what must be settled. */
#pragma once

#include "daemon/ops/primitives/main_loop.h"
#include "daemon/ops/search/pack.h"
#include "daemon/ops/search/settle.h"

struct screener {
    /* The variant's. */
    struct program program;
    KERNEL_LIKE(kernel_screen_registers) kernel;
    struct main_loop loop;

    struct screened screened;
    struct packed packed;
    struct settler settler;
    uint64_t chunk_queries, piece_segments; /* the most that are in hand at once */
    bool holds_queries;                     /* all of them stay packed */
};

/* How many groups a segment's rows are dealt round. */
static inline uint64_t screen_lanes(const struct device *device)
{
    return device->is_gpu ? 8 : 16;
}

/* Starts the program of a screen, which sees only packed rows. */
struct program screen_program(const struct run *run, const struct searcher *searcher,
                              const struct kernel_source *source);

void screener_prepare(struct run *run, const struct searcher *searcher, struct screener *screener);

/* The `search` of a variant whose state begins with a screener. */
void screener_search(struct run *run, struct searcher *searcher, struct buffer *index,
                     struct buffer *distance);

/* The `prepare` of one that screens with kernels/search/registers.h. */
void screener_prepare_in_registers(struct run *run, struct searcher *searcher,
                                   const struct kernel_source *source);
