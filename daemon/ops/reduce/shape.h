/* How a reduction sees its input. */
#pragma once

#include "proto/methods.h"

#define SHORTEST_SLICE 64 /* beside whose values a summary or an answer is small */

#define OP(name) (1U << GC_##name)
#define WHERE_OPS (OP(ARGMIN) | OP(ARGMAX))

/* The input as [outer][length][inner], in the order in which it is stored if that will do. */
struct reduce_shape {
    uint64_t outer, length, inner;
    bool copies_input; /* to row-major order, as it cannot be read in the order it is stored */
    bool maps_output;
    /* For the indices of a whole array in F order: it is reduced along one axis, where stored and
     * row-major order agree, and then all the slices are merged. */
    bool maps_places;
    bool skips_padding; /* `length` then counts the padding too */
};
struct reduce_shape reduce_shape_of(const struct gc_reduce_args *args);
