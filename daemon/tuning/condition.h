/* The conditions of kernels/crossovers.yaml, which gives their grammar. */
#pragma once

#include <stdbool.h>

/* NaN for a name that means nothing. */
typedef double condition_lookup(const void *context, const char *name);

/* The text is the project's own, so a mistake in it is asserted against. Every part is evaluated,
 * so any use of a condition finds one. */
bool condition_holds(const char *text, condition_lookup *lookup, const void *context);
