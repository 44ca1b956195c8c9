/* The arrays in an HDF5 file. The process is short-lived, so few handles are closed. */
#pragma once

#include "proto/layout.h"

#include <hdf5.h>

/* Opens the dataset of that name or, for NULL, the only one. It never opens another file. */
int dataset_find(hid_t file, const char *name, hid_t *dataset, struct gc_error *err);

/* The caller frees *data. */
int dataset_read(hid_t dataset, uint64_t most_bytes, struct gc_layout *layout, void **data,
                 struct gc_error *err);

/* The dtype that holds values of an HDF5 type, or -1. */
int dtype_of(hid_t type);

/* Whether an attribute is a string that begins with `prefix`. */
bool attribute_begins(hid_t dataset, const char *name, const char *prefix);

/* Says what libhdf5 last failed at. */
int fail_library(struct gc_error *err);
