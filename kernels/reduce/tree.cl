/* The first pass with a group to each part. It merges by MERGE_TREE of merge.h, as wide.cl may. */
#define WIDTH 1
#include "kernels/reduce/first_pass.h"
