/* The screen as a product in float: score = |b|^2 / 2 - q.b, of rows that are centred. */
#define SCORE float
#define STEP(total, x, y) fma(x, y, total)
#include "kernels/search/registers.h"
