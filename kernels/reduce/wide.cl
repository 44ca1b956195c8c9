/* The first pass with wide loads, in subgroups that the host shapes to the array. */
#define WIDTH 1
#include "kernels/reduce/first_pass.h"

#pragma options LENGTH

#ifdef LENGTH
/* For rows of LENGTH values, so few that finding its place would cost more than the sum. A
 * work-item takes DEPTH of them. */
kernel GROUP_OF(GROUP) void reduce_short_rows(global const STORED(IN) *restrict in, PASS_PARAMETERS)
{
    const ulong first = pass.first_subgroup + get_group_id(0) * GROUP * DEPTH + get_local_id(0);
    vector loaded[DEPTH][LENGTH / VECTOR];
    UNROLLED (n, DEPTH)
        UNROLLED (v, LENGTH / VECTOR)
            loaded[n][v] = load_vector(in + min(first + n * GROUP, pass.subgroup_end - 1) * LENGTH +
                                       v * VECTOR);
    UNROLLED (n, DEPTH) {
        struct accumulator accumulator = accumulator_start(LANE(value, loaded[n][0], 0), 0);
        UNROLLED (v, LENGTH / VECTOR)
            add_vector(&accumulator, loaded[n][v], v * VECTOR, &pass, 0);
        if (first + n * GROUP < pass.subgroup_end)
            write_answers(summary_of(&accumulator, 0, LENGTH, 0, 1),
                          pass.first_slice + first + n * GROUP, PASS_ARGUMENTS);
    }
}
#endif
