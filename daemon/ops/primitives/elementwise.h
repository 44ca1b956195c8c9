/* Kernels that do a little for each item of a step: the host's half of
 * kernels/primitives/elementwise.h. */
#pragma once

#include "daemon/runtime/run.h"

struct elementwise {
    struct program program;
    uint64_t group_size, in_group; /* work-items, and the items that they take */
};

/* A work-item takes that many items, on a GPU and on a CPU. */
static inline struct elementwise elementwise_of(const struct device *device, struct program program,
                                                uint64_t on_gpu, uint64_t on_cpu)
{
    const uint64_t each = device->is_gpu ? on_gpu : on_cpu, group_size = device->is_gpu ? 128 : 1;
    program_define(&program, OPTION_EACH, each);
    return (struct elementwise){program, group_size, each * group_size};
}

#define RUN_ELEMENTWISE(run, of, kernel, step, ...)                                                \
    RUN_LAUNCH(run, &(of)->program, kernel, ceil_div((step).count, (of)->in_group),                \
               (of)->group_size, __VA_ARGS__)
