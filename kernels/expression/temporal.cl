/* FUSED_STEPS time steps in one pass over FIELDS float32 fields on a GPU, by overlapped tiles.
 *
 * A work-item has ROWS rows of LANES cells, and a group has them ACROSS to a row. The group marches
 * through the planes, with each step a plane behind the step before. A step's last two planes stay
 * in registers, and their edges go to the neighbours through local memory. Each step spoils one
 * more cell on every side, so a tile has a halo that is not written. With RAGGED, a row of the
 * grid ends among a work-item's lanes.
 *
 * The generator also defines LOAD_CELL and STORE_CELL. All three set or read a field's NEWEST. */
#include "kernels/expression/pass.h"

#pragma options ACROSS FIELDS HAS_BOUNDARY LOAD_CELL RAGGED ROWS STORE_CELL

#define DOWN (GROUP / ACROSS)

/* Each work-item's first and last row, and its first and last lane. */
struct edges {
    float4 rows[2][GROUP];
    WIDE(float, ROWS) lanes[2][GROUP];
};

#define FOR_FIELDS(field) UNROLLED (field, FIELDS)
#define FOR_OWN_CELLS(field, row, lane)                                                            \
    FOR_FIELDS (field)                                                                             \
        UNROLLED (row, ROWS)                                                                       \
            UNROLLED (lane, LANES)
#define NEWEST(field) newest[field][row][lane]
#define NEAR(field, axis, shift)                                                                   \
    ((axis) == 0 && (shift) < 0 ? before[step][field][row][lane]                                   \
     : (axis) == 0 && (shift) > 0                                                                  \
         ? after[field][row][lane]                                                                 \
         : framed[field][1 + row + ((axis) == 1) * (shift)][1 + lane + ((axis) == 2) * (shift)])

/* Whether a neighbour is known to be on the grid, so that the boundary costs it nothing. */
#define STAYS_INSIDE(axis, shift) ((axis) == 2 ? !RAGGED && !BLOCK_SHIFT(shift) : is_interior)

/* Any place will do for a halo past an edge that is not periodic, as nothing reads it. */
INLINE place_t wrapped(place_t i, place_t size)
{
    return i < 0 ? i + size : i >= size ? min(i - size, size - LANES) : i;
}

#define EACH_CELL(x, code)                                                                         \
    UNROLLED (row, ROWS)                                                                           \
        UNROLLED (lane, LANES) {                                                                   \
            const place_t z = RAGGED ? wrapped(first_z + lane, nz) : wrapped(first_z, nz) + lane;  \
            const place_t at[] = {wrapped(x, nx), wrapped(first_y + row, ny), z};                  \
            code                                                                                   \
        }
#define STORE_OWN_CELL                                                                             \
    if (down + row >= FUSED_STEPS && down + row < DOWN * ROWS - FUSED_STEPS &&                     \
        first_y + row < ny && (!RAGGED || first_z + lane < nz)) {                                  \
        STORE_CELL                                                                                 \
    }

INLINE void show_edges(const float cells[ROWS][LANES], local struct edges *edges, uint id)
{
    UNROLLED (side, 2) {
        const float *row = cells[side * (ROWS - 1)];
        WIDE(float, ROWS) lane;
        UNROLLED (n, ROWS)
            LANE(float, lane, n) = cells[n][side * (LANES - 1)];
        edges->rows[side][id] = (float4)(row[0], row[1], row[2], row[3]);
        edges->lanes[side][id] = lane;
    }
}

/* The cells, with their neighbours' round them. */
INLINE void frame(const float cells[ROWS][LANES], local const struct edges *edges, uint id,
                  float framed[ROWS + 2][LANES + 2])
{
    UNROLLED (side, 2) {
        const float4 row = edges->rows[!side][(id + (side ? ACROSS : GROUP - ACROSS)) % GROUP];
        const WIDE(float, ROWS) lane = edges->lanes[!side][(id + (side ? 1 : GROUP - 1)) % GROUP];
        UNROLLED (n, LANES)
            framed[side * (ROWS + 1)][1 + n] = LANE(float, row, n);
        UNROLLED (n, ROWS)
            framed[1 + n][side * (LANES + 1)] = LANE(float, lane, n);
    }
    UNROLLED (row, ROWS)
        UNROLLED (lane, LANES)
            framed[1 + row][1 + lane] = cells[row][lane];
}

/* Optimised by PoCL 3.1, some expressions come out wrong, which they do not by PoCL 7. A CPU runs
 * this only when it is named. */
#if !GPU && defined(__clang__)
#define OPTIMISATION __attribute__((optnone))
#else
#define OPTIMISATION
#endif

kernel OPTIMISATION GROUP_OF(GROUP) void march_through_planes(PASS_PARAMETERS)
{
    local struct edges edges[2][FIELDS];
    const uint id = get_local_id(0), across = id % ACROSS, down = id / ACROSS * ROWS;
    const ulong turn = first_tile + get_group_id(0);
    index_t tile = t.reversed_tiles ? t.reversed_tiles - 1 - turn : turn;
    const place_t nx = AXIS_NUMBER(NUMBERS_SIZE, 0), ny = AXIS_NUMBER(NUMBERS_SIZE, 1),
                  nz = AXIS_NUMBER(NUMBERS_SIZE, 2);
    const place_t first_z = (split_index(&tile, t.along[2]) * (ACROSS - 2) + across - 1) * LANES;
    const place_t top = split_index(&tile, t.along[1]) * (DOWN * ROWS - 2 * FUSED_STEPS) -
                        FUSED_STEPS,
                  first_y = top + down;
    const bool has_inner_rows = top > 0 && top + DOWN * ROWS < ny;
    const place_t first_x = tile * (index_t)t.planes, end_x = min(first_x + (place_t)t.planes, nx);
    const bool is_needed = first_z < nz + FUSED_STEPS && first_y < ny + FUSED_STEPS;
    const bool writes = across > 0 && across < ACROSS - 1 && first_z < nz;
    const bool is_clear = false, in_block = true;
    const int plane = 0;
    BEGIN_TILE

    /* They are copied a cell at a time, since NVIDIA's compiler (580) loses copies of structs. */
    float before[FUSED_STEPS][FIELDS][ROWS][LANES], here[FUSED_STEPS][FIELDS][ROWS][LANES];
    float loaded[FIELDS][ROWS][LANES], after[FIELDS][ROWS][LANES], newest[FIELDS][ROWS][LANES];
    UNROLLED (step, FUSED_STEPS)
        FOR_OWN_CELLS (field, row, lane)
            before[step][field][row][lane] = here[step][field][row][lane] =
                loaded[field][row][lane] = 0;
    uint which = 0;
#pragma unroll 1
    for (place_t x = first_x - FUSED_STEPS - 1; x < end_x + FUSED_STEPS; x++) {
        FOR_OWN_CELLS (field, row, lane)
            after[field][row][lane] = newest[field][row][lane] = loaded[field][row][lane];
        if (is_needed && x + 1 < end_x + FUSED_STEPS)
            EACH_CELL(x + 1, LOAD_CELL);
        FOR_OWN_CELLS (field, row, lane)
            loaded[field][row][lane] = newest[field][row][lane];
        UNROLLED (step, FUSED_STEPS) {
            float framed[FIELDS][ROWS + 2][LANES + 2];
            which ^= 1;
            FOR_FIELDS (field)
                show_edges(here[step][field], edges[which] + field, id);
            barrier(CLK_LOCAL_MEM_FENCE);
            FOR_FIELDS (field)
                frame(here[step][field], edges[which] + field, id, framed[field]);
            if (HAS_BOUNDARY && has_inner_rows && x - 1 - step > 0 && x - step < nx) {
                const bool is_interior = true;
                EACH_CELL(x - 1 - step, CELL);
            } else {
                const bool is_interior = false;
                EACH_CELL(x - 1 - step, CELL);
            }
            FOR_OWN_CELLS (field, row, lane) {
                before[step][field][row][lane] = here[step][field][row][lane];
                here[step][field][row][lane] = after[field][row][lane];
                after[field][row][lane] = newest[field][row][lane];
            }
        }
        if (writes && x - FUSED_STEPS >= first_x)
            EACH_CELL(x - FUSED_STEPS, STORE_OWN_CELL);
    }
}
