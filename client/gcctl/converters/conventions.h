/* The CF conventions for missing and packed values, applied as xarray applies them. */
#pragma once

#include "client/gcctl/converters/datasets.h"

/* Turns the values stored in a dataset into those meant. It may replace *data. */
int conventions_apply(hid_t dataset, struct gc_layout *layout, void **data, struct gc_error *err);
