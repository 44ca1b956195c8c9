/* The screen from bytes on an H100's tensor cores. */
#include "kernels/primitives/main_loop_warpgroups.h"
#include "kernels/search/tensor_screen.h"
