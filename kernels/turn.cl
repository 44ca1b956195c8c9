/* Column-major to row-major. The input is [length][rows], where `length` is the last axis and a row
 * stands for all the others; `map` gives each row's place in the output. It goes a tile at a time,
 * so that both the reads and the writes are side by side. */
#include "kernels/addressing.h"

#define TURN_PARAMETERS                                                                            \
    global const UNIT *restrict in, global UNIT *restrict out, struct index_map map, ulong rows,   \
        ulong length, struct divisor tiles, ulong first

#if GPU
#define FOR_DOWN(i)                                                                                \
    _Pragma("unroll 8") for (uint i = get_local_id(0) / TILE; i < TILE; i += GROUP / TILE)

kernel GROUP_OF(GROUP) void turn(TURN_PARAMETERS)
{
    local UNIT tile[TILE][TILE + 1]; /* the odd width keeps a column out of one bank */
    local ulong starts[TILE];
    ulong number = first + get_group_id(0), run;
    const ulong z0 = split(&number, tiles) * TILE, row0 = number * TILE;
    const uint across = get_local_id(0) % TILE;
    FOR_DOWN (z)
        if (z0 + z < length && row0 + across < rows)
            tile[z][across] = in[(z0 + z) * rows + row0 + across];
    if (get_local_id(0) < TILE)
        starts[across] = stored_at(&map, row0 + across, &run) * length + z0;
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_DOWN (row)
        if (z0 + across < length && row0 + row < rows)
            out[starts[row] + across] = tile[across][row];
}
#else
#define LINE (64 / UNIT_BYTES)
typedef ulong8 line __attribute__((aligned(UNIT_BYTES)));

/* One work-item takes a tile, a cache line of output at a time. */
kernel GROUP_OF(1) void turn(TURN_PARAMETERS)
{
    UNIT tile[TILE][TILE];
    ulong number = first + get_group_id(0), run;
    const ulong z0 = split(&number, tiles) * TILE, row0 = number * TILE;
    const uint depth = min((ulong)TILE, length - z0), width = min((ulong)TILE, rows - row0);
    in += z0 * rows + row0;
    for (uint z = 0; z < depth; z++) {
        UNROLLED (i, TILE / LINE)
            PREFETCH(in + (z + 8) * rows + i * LINE);
        if (width == TILE)
            UNROLLED (i, TILE / LINE)
                ((line *)tile[z])[i] = ((global const line *)(in + z * rows))[i];
        else
            for (uint row = 0; row < width; row++)
                tile[z][row] = in[z * rows + row];
    }
    for (uint row = 0; row < width; row++) {
        global UNIT *to = out + stored_at(&map, row0 + row, &run) * length + z0;
        uint z = 0;
        for (; z + LINE <= depth; z += LINE) {
            ulong8 cells;
            UNROLLED (i, LINE)
                LANE(UNIT, cells, i) = tile[z + i][row];
            if ((size_t)to % 64 == 0)
                STREAM(cells, (global ulong8 *)(to + z));
            else
                *(global line *)(to + z) = cells;
        }
        for (; z < depth; z++)
            to[z] = tile[z][row];
    }
}
#endif
