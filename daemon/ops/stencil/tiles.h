/* Launching a stencil over tiles. The variants differ in the shape of a tile, and in who takes it.
 */
#pragma once

#include "daemon/ops/stencil/stencil.h"

#define PLAIN_GROUP 64
#define GPU_GROUP 256

struct tiling {
    KERNEL_LIKE(kernel_stencil_plain) kernel;
    uint64_t tile[3], group_size, group_tiles;
    bool leaves_edges;    /* one-sided derivatives, to stencil_edges */
    bool leaves_row_ends; /* to that kernel too, whatever their boundary */
};

/* Returns the number of tiles. */
uint64_t stencil_set_tile(struct stencil_work *s, const uint64_t tile[3]);

void stencil_define_vector(struct stencil_work *s, uint64_t vector, bool streams);

/* The widest vector that never straddles a brick, or the end of a row unless padding follows. */
uint64_t stencil_aligned_vector(const struct stencil_work *s, uint64_t bytes);

/* Whether the output is too large to be worth leaving in a CPU's cache. */
bool stencil_is_past_cache(const struct call *call);

/* Computes every answer. */
void stencil_launch_tiles(struct run *run, struct stencil_work *s, struct tiling how);

/* Fails the run for an integer that float64 would round. */
void stencil_refuse_inexact(struct run *run, const struct call *call);

/* Redoes the answers that an overflow, or a device's flushing, may have spoilt. */
void stencil_redo_out_of_range(struct run *run, const struct stencil_work *done);
