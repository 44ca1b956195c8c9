/* What the two main loops (see main_loop.h) have in common: how the work is cut into tiles. */
#include "kernels/primitives/warp.h"

#pragma options MULTIPLIES_BYTES TILES

/* Rows of bytes are as kernels/search/bytes.h lays them out, with their scales. */
#ifdef MULTIPLIES_BYTES
#define SLICE_COLUMNS 64
#define HAS_SCALES 1
#else
#define SLICE_COLUMNS 32
#define HAS_SCALES 0
#endif

/* The vectors of 16 bytes that many packed rows take. */
#define QUERY_VECTORS(rows, slices) ((rows) * (4 * (slices) + HAS_SCALES))
#define BASE_VECTORS(rows, slices) ((rows) / 4 * (16 * (slices) + HAS_SCALES))

#define WARP_QUERIES (16 * TILES)
#define WARP_LANE ((uint)get_local_id(0) % WARP)

/* Queries in halves are [8 rows][slice][row][4][8 halves]: one 16-byte load for each lane. */
#define PACKED(rows, slices, eight, slice) (rows)[((eight) * (slices) + (slice)) * WARP]

/* Of a lane's four values for a tile, the two for its query m. */
#define PAIR_OF(tiles, m) ((m) % 2 ? (tiles)[(m) / 2].hi : (tiles)[(m) / 2].lo)

/* Every query meets every segment of the base. */
struct schedule {
    uint queries, segments, segment_rows;
    uint slices, query_slices; /* a query that has fewer than a base row is gone through again */
};

/* Where a warp is. */
struct work_tile {
    uint first_query, segment;
};

INLINE float4 first_scores(float2 row_biases, const float *query_biases, int tile)
{
    return row_biases.xyxy +
           (query_biases ? (float2)(query_biases[2 * tile], query_biases[2 * tile + 1]).xxyy
                         : -0.0f);
}
