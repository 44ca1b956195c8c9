/* Column-major to row-major, or with TO_BRICKS to bricks. It goes a tile at a time, so that both
 * the reads and the writes are side by side.
 *
 * The input is [line][row]. A row stands for the leading axes, and a line for the last; or for the
 * last two, in the order that a row of bricks has them. */
#include "kernels/primitives/addressing.h"
#include "kernels/primitives/transpose.h"

#pragma options GROUP ROWS TILE TO_BRICKS

#define TRANSPOSE_PARAMETERS                                                                       \
    global const UNIT *restrict in, global UNIT *restrict out, struct index_map map,               \
        struct transpose t
#define PADDING ULONG_MAX

INLINE ulong line_in_input(const struct transpose *t, ulong line)
{
    if (!TO_BRICKS)
        return line < t->lines ? line * t->rows : PADDING;
    ulong z = split(&line, t->block[2]), y = split(&line, t->block[1]);
    z += split(&line, t->bricks_along_z) * t->block[2].value;
    y += line * t->block[1].value;
    return y < t->ny && z < t->nz ? (z * t->ny + y) * t->rows : PADDING;
}

INLINE ulong line_in_output(const struct transpose *t, ulong line)
{
    if (!TO_BRICKS)
        return line;
    const ulong in_plane = split(&line, t->plane);
    return line * t->block[0].value * t->plane.value + in_plane;
}

INLINE ulong row_in_output(const struct transpose *t, const struct index_map *map, ulong row)
{
    if (!TO_BRICKS)
        return row_major_index(map, row) * t->lines;
    const ulong field = row_major_index(map, split(&row, t->fields)), x = split(&row, t->block[0]);
    return field * t->field_cells + row * t->block[0].value * t->lines + x * t->plane.value;
}

#if GPU
#define DOWN (GROUP / TILE)

kernel GROUP_OF(GROUP) void transpose(TRANSPOSE_PARAMETERS)
{
    local UNIT tile[TILE][TILE + 1]; /* the odd width keeps a column out of one bank */
    local ulong sources[TILE], targets[TILE];
    ulong number = t.first + get_group_id(0);
    const ulong line0 = split(&number, t.tiles) * TILE, row0 = number * TILE;
    const uint across = get_local_id(0) % TILE, down = get_local_id(0) / TILE;
    if (down == 0)
        sources[across] = line_in_input(&t, line0 + across);
    if (down == 1)
        targets[across] = row_in_output(&t, &map, row0 + across);
    barrier(CLK_LOCAL_MEM_FENCE);

    /* No load depends on a condition, so all of them are on their way at once. */
    UNIT cells[TILE / DOWN];
    in += min(row0 + across, t.rows - 1);
    UNROLLED (i, TILE / DOWN)
        cells[i] = in[sources[i * DOWN + down] == PADDING ? 0 : sources[i * DOWN + down]];
    UNROLLED (i, TILE / DOWN)
        tile[i * DOWN + down][across] = cells[i];
    barrier(CLK_LOCAL_MEM_FENCE);

    if (line0 + across >= t.lines)
        return;
    const uint width = min((ulong)TILE, t.padded_rows - row0);
    const uint filled = sources[across] == PADDING ? 0 : min((ulong)TILE, sub_sat(t.rows, row0));
    out += line_in_output(&t, line0 + across);
    UNROLLED (i, TILE / DOWN) {
        const uint row = i * DOWN + down;
        if (row < width)
            out[targets[row]] = row < filled ? tile[across][row] : (UNIT)0;
    }
}
#else
#if UNIT_BYTES == 8
#define CELL ulong
#define SIDE 8
#else
#define CELL UNIT
#define SIDE 16
#endif
typedef WIDE(CELL, SIDE) side;

INLINE side read_side(global const CELL *in, ulong source, ulong row, ulong rows)
{
    side cells = 0;
    for (uint i = 0; source != PADDING && row + i < rows && i < SIDE; i++)
        LANE(CELL, cells, i) = in[source + row + i];
    return cells;
}

/* One work-item takes TILE lines along ROWS rows, a square at a time. */
kernel GROUP_OF(1) void transpose(TRANSPOSE_PARAMETERS)
{
    ulong number = t.first + get_group_id(0), sources[TILE], places[TILE];
    const ulong line0 = split(&number, t.tiles) * TILE, row0 = number * ROWS;
    const uint depth = min((ulong)TILE, t.lines - line0);
    const uint whole = TO_BRICKS && t.plane.value % SIDE ? 0 : depth / SIDE;
    bool is_padded[TILE / SIDE] = {0};
    for (uint line = 0; line < TILE; line++) {
        sources[line] = line_in_input(&t, line0 + line);
        places[line] = line_in_output(&t, line0 + line);
        is_padded[line / SIDE] |= sources[line] == PADDING;
    }
    for (ulong row = row0; row < min(row0 + ROWS, t.padded_rows); row += SIDE) {
        side turned[SIDE][TILE / SIDE];
        for (uint n = 0; n * SIDE < depth; n++) {
            side square[SIDE];
            if (is_padded[n] || row + SIDE > t.rows)
                for (uint i = 0; i < SIDE; i++)
                    square[i] =
                        read_side((global const CELL *)in, sources[n * SIDE + i], row, t.rows);
            else
                UNROLLED (i, SIDE) {
                    global const CELL *from = (global const CELL *)in + sources[n * SIDE + i] + row;
                    PREFETCH(from + 2 * SIDE);
                    square[i] = FETCH_UNALIGNED(CELL, SIDE, from);
                }
            TRANSPOSE(CELL, SIDE, square);
            UNROLLED (i, SIDE)
                turned[i][n] = square[i];
        }
        for (uint i = 0; i < min((ulong)SIDE, t.padded_rows - row); i++) {
            global CELL *target = (global CELL *)out + row_in_output(&t, &map, row + i);
            for (uint n = 0; n < whole; n++) {
                global CELL *to = target + places[n * SIDE];
                if (sizeof(side) == 64 && (size_t)to % 64 == 0)
                    STREAM(turned[i][n], (global side *)to);
                else
                    WIDE(vstore, SIDE)(turned[i][n], 0, to);
            }
            for (uint line = whole * SIDE; line < depth; line++)
                target[places[line]] = ((CELL *)turned[i])[line];
        }
    }
}
#endif
