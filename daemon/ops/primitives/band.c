#include "daemon/ops/primitives/band.h"

/* This much holds slices of 32 columns, which are whole cache lines of float32. */
#define ROOMY_LOCAL_BYTES (44 * KIB)

uint64_t band_define(struct program *program, const struct device *device, enum gc_dtype real,
                     const struct row_set *a, uint64_t b_rows, uint64_t most_at_once)
{
    const uint64_t few = round_up(ceil_div(b_rows, ceil_div(b_rows, most_at_once)), 4);
    const uint64_t each = real == GC_FLOAT64 || few > 16 ? 1 : 2;
    const uint64_t most_slice = device->local_bytes >= ROOMY_LOCAL_BYTES ? 32 : 16;
    program_define(program, OPTION_EACH, each);
    program_define(program, OPTION_FEW, few);
    program_define(program, OPTION_SLICE, clamp_u64(ceil_pow2(a->columns), 4, most_slice));
    program_define(program, OPTION_A_VECTOR, rows_vector(a));
    program_define(program, OPTION_A_COLUMN_MAJOR, a->layout->column_major);
    return BAND_GROUP * each;
}
