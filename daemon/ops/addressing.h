/* The host's half of kernels/addressing.h and kernels/element.h. */
#pragma once

#include "daemon/device/program.h"
#include "proto/layout.h"

struct divisor {
    uint64_t value, reciprocal;
};
struct divisor divisor_of(uint64_t value);

/* Takes an element's column-major index to its row-major one. */
struct index_map {
    struct axis_map {
        struct divisor size;
        uint64_t stride;
    } axes[GC_MAX_DIMS];
};

/* Also defines MAP_AXES, which kernels that use the map need. */
struct index_map index_map_of(int ndim, const uint64_t *shape, struct program *program);

/* Defines `name` as the dtype's tag in kernels/element.h. */
void define_dtype(struct program *program, const char *name, enum gc_dtype dtype);

/* As NAME_0, NAME_1 or NAME_2. */
void define_for_axis(struct program *program, const char *name, int axis, uint64_t value);

/* The float type that distances and stencils compute in. */
enum gc_dtype real_type_for(enum gc_dtype dtype);
