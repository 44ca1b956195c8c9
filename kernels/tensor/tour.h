/* What the two ways to sweep (see sweep.h) have in common. */
#include "kernels/warp.h"

#define WARP_QUERIES (16 * TILES)
#define WARP_LANE ((uint)get_local_id(0) % WARP)

/* Packed queries are [8 rows][slice][row][4][8 halves]: one 16-byte load for each lane. */
#define PACKED(rows, slices, eight, slice) (rows)[((eight) * (slices) + (slice)) * WARP]

/* Of a lane's four values for a tile, the two for its query m. */
#define PAIR_OF(tiles, m) ((m) % 2 ? (tiles)[(m) / 2].hi : (tiles)[(m) / 2].lo)

/* Every query meets every segment of the base. */
struct tour {
    uint queries, segments, segment_rows;
    uint slices, query_slices; /* a query that has fewer than a base row is gone through again */
};

/* Where a warp is. */
struct stop {
    uint first_query, segment;
};

INLINE float4 first_scores(float2 starts, const float *lifts, int tile)
{
    return starts.xyxy + (lifts ? (float2)(lifts[2 * tile], lifts[2 * tile + 1]).xxyy : -0.0f);
}
