/* The screen on NVIDIA's tensor cores, by lone warps. */
#include "kernels/primitives/main_loop_warps.h"
#include "kernels/search/search.h"

#pragma options ASSIGNS

#if ASSIGNS
#include "kernels/search/tensor_assign.h"
#else
#include "kernels/search/tensor_screen.h"
#endif
