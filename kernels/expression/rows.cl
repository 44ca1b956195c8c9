/* A pass on a CPU. A work-item takes TILE cells in row-major order, and the compiler turns the
 * middle of each row into vectors of VECTORISES. */
#include "kernels/expression/pass.h"

#pragma options HAS_EDGES TILE VECTORISES

kernel GROUP_OF(1) void take_rows(PASS_PARAMETERS)
{
    DECLARE_LOCALS
    const uint id = 0;
    const int plane = 0, lane = 0;
    const bool is_counted = true, in_block = false;
    const ulong tile = first_tile + get_group_id(0);
    const index_t stop = min((tile + 1) * TILE, t.count);
    place_t at[AXES];
    BEGIN_TILE
    find_cell(numbers, tile * TILE, at);
    for (index_t cell = tile * TILE; cell < stop;) {
        const place_t from = at[LAST],
                      to = min(AXIS_NUMBER(NUMBERS_SIZE, LAST), (place_t)(from + (stop - cell)));
        const place_t low = is_clear_on((1 << LAST) - 1, numbers, at)
                                ? clamp(AXIS_NUMBER(NUMBERS_CLEAR_FROM, LAST), from, to)
                                : to;
        const place_t high = clamp(AXIS_NUMBER(NUMBERS_CLEAR_TO, LAST), low, to);
#if VECTORISES > 1 && VECTOR_REGISTERS == 32
#pragma clang loop vectorize(assume_safety) vectorize_width(VECTORISES)                            \
    vectorize_predicate(enable) interleave_count(1)
#elif VECTORISES > 1 /* before AVX-512, AMD's masked stores are several times as slow as others */
#pragma clang loop vectorize(assume_safety) vectorize_width(VECTORISES / 2) interleave_count(1)
#endif
        for (place_t z = low; z < high; z++) {
            const bool is_clear = true;
            CELL
        }
        for (place_t z = from == low ? high : from; HAS_EDGES && z < to;
             z = z + 1 == low ? high : z + 1) {
            const bool is_clear = false;
            CELL
        }
        cell += to - from;
        at[LAST] = 0;
        bool carries = true;
        UNROLLED (i, LAST) {
            at[LAST - 1 - i] += carries;
            carries = at[LAST - 1 - i] == AXIS_NUMBER(NUMBERS_SIZE, LAST - 1 - i);
            at[LAST - 1 - i] = carries ? 0 : at[LAST - 1 - i];
        }
    }
    END_TILE
}
