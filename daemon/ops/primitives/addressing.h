/* The host's half of kernels/primitives/addressing.h and kernels/primitives/element.h. */
#pragma once

#include "kernels.h"
#include "proto/layout.h"

struct divisor divisor_of(uint64_t value);

/* Also defines MAP_AXES, which kernels that use the map need. */
struct index_map index_map_of(int ndim, const uint64_t *shape, struct program *program);

/* Defines the option as the dtype's tag in kernels/primitives/element.h. */
void define_dtype(struct program *program, struct build_option option, enum gc_dtype dtype);

/* OPTION_NAME_0, _1 or _2. */
#define AXIS_OPTION(name, axis)                                                                    \
    (((struct build_option[]){OPTION_##name##_0, OPTION_##name##_1, OPTION_##name##_2})[axis])

/* The float type that distances and stencils compute in. */
enum gc_dtype real_type_for(enum gc_dtype dtype);
