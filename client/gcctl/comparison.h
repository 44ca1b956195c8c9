/* The results of compare and tune. */
#pragma once

#include "client/lib/gcompute.h"

/* A table with bars, and the verdict. */
void comparison_print(const gc_value *result);

/* The variant of this name, if it was timed; otherwise NULL. With no name, the fastest. */
const gc_value *comparison_variant(const gc_value *result, const char *name);

/* Whether one variant was faster than another by more than the noise. */
bool variant_beats(const gc_value *variant, const gc_value *other);

/* With fewer, no gap is beyond the noise, however wide it is. */
bool has_runs_enough(const gc_value *variant);

static inline double median_us(const gc_value *variant)
{
    return gc_real(gc_get(variant, "median_us"));
}

static inline const char *name_of(const gc_value *variant)
{
    return gc_text(gc_get(variant, "name"));
}
