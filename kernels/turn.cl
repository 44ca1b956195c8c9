/* Column-major to row-major. The input is [length][rows], where `length` is the last axis and a row
 * stands for all the others; `map` gives each row's place in the output. A group takes one tile
 * through local memory, so that both its reads and its writes are side by side. */
#include "kernels/addressing.h"

#define LANES (GPU ? TILE : 1)
#define FOR_ACROSS(i) for (uint i = get_local_id(0) % LANES; i < TILE; i += LANES)
#define FOR_DOWN(i)                                                                                \
    _Pragma("unroll 8") for (uint i = get_local_id(0) / LANES; i < TILE; i += GROUP / LANES)

kernel GROUP_OF(GROUP) void turn(global const UNIT *restrict in, global UNIT *restrict out,
                                 struct index_map map, ulong rows, ulong length,
                                 struct divisor tiles, ulong first)
{
    local UNIT tile[TILE][TILE + 1]; /* the odd width keeps a column out of one bank */
    local ulong starts[TILE];
    ulong number = first + get_group_id(0), run;
    const ulong z0 = split(&number, tiles) * TILE, row0 = number * TILE;
    FOR_DOWN (z)
        FOR_ACROSS (row)
            if (z0 + z < length && row0 + row < rows)
                tile[z][row] = in[(z0 + z) * rows + row0 + row];
    for (uint row = get_local_id(0); row < TILE; row += GROUP)
        starts[row] = stored_at(&map, row0 + row, &run) * length + z0;
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_DOWN (row)
        FOR_ACROSS (z)
            if (z0 + z < length && row0 + row < rows)
                out[starts[row] + z] = tile[z][row];
}
