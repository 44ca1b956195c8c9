/* Whether a job comes near the ends of a float type's range, where its usual kernels would overflow
 * or underflow. The kernels' half is kernels/primitives/range.cl. */
#pragma once

#include "daemon/runtime/run.h"

/* Sets the device's `flushes_denormals`, the first time. Every program that a job builds is told.
 */
void range_probe_denormals(struct run *run);

/* Sizes, or absolute values. */
struct range {
    double low, high;
};

/* Whether any of the first `count` values, other than 0 and NaN, may be outside the range. Only
 * float32 and types of 64 bits are read, and that waits for the device. */
bool range_is_exceeded(struct run *run, struct range range, enum gc_dtype dtype,
                       const struct buffer *values, uint64_t count);

/* The most operations of kernels/primitives/unbounded.h that keep a launch short. A kernel that
 * redoes only some cells needs such a limit, as the time of one step says nothing of the next. */
static inline uint64_t range_most_operations(const struct device *device)
{
    return device->compute_units << (device->is_gpu ? 24 : 22);
}
