/* Putting points in order along a Hilbert curve, so that neighbours in the order are near in space.
 * The kernels' half is kernels/primitives/curve.cl. */
#pragma once

#include "daemon/ops/primitives/points.h"

/* Sets order[i], a word, for each i from `first` to the set's last row: those rows' numbers, in
 * order. Equal points keep the order of their rows. It gives back the scratch that it takes. */
void curve_order(struct run *run, const struct row_set *set, const struct space *space,
                 uint64_t first, struct buffer *order);
