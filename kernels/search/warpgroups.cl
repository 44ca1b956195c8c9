/* The screen on an H100's tensor cores, by warpgroups. */
#include "kernels/primitives/main_loop_warpgroups.h"
#include "kernels/search/search.h"

#pragma options ASSIGNS

#if ASSIGNS
#include "kernels/search/tensor_assign.h"
#else
#include "kernels/search/tensor_screen.h"
#endif
