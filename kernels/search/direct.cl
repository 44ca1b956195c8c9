/* The screen by the metric itself, in REAL. */
#define SCORE REAL
#define STEP TAKE
#include "kernels/search/registers.h"
