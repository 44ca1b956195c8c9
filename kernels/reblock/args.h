/* What the host and the kernels of reblock share. */
#pragma once

#include "kernels/primitives/args.h"

struct bricks {
    uint64_t grid[3];
    struct divisor counts[3], block[3];
};
