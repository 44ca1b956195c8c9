/* The first pass with one work-item to each part, and so with nothing to merge. */
#define WIDTH 1
#include "kernels/reduce/first_pass.h"
