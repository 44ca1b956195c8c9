#pragma once

#include "proto/methods.h"

/* Help for one method, or with NULL for gcctl as a whole. */
void help_print(const struct gc_method *method);
