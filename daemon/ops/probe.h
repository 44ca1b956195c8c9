/* Building the cases with known answers. All their memory comes from one block. */
#pragma once

#include "daemon/ops/op.h"

int probe_init(struct probe *probe, struct gc_error *err);
void probe_fini(struct probe *probe);

/* Makes `array` an inline float32 array of fixed, signed fractions, and returns them. */
float *probe_input(struct probe *probe, struct gc_array *array, struct gc_layout layout);

/* Room, zeroed, for the expected values of an output. */
double *probe_expect(struct probe *probe, int output, uint64_t count);

/* Compares an output with what is expected of it. */
int probe_compare(const struct probe *probe, int output, const char *name,
                  const struct gc_layout *layout, const void *data, struct gc_error *err);
