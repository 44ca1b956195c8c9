/* For CPUs: one work-item copies `slabs` slabs (see bricks.h), in the order of the side it
 * writes. RUN is the units in a brick's row, or 0 if that is not one of the usual few. */
#include "kernels/reblock/bricks.h"

/* Streaming only pays when the stores fill whole cache lines, one after another. */
#if STREAMS
#define PUT(value, to) STREAM(value, to)
#else
#define PUT(value, to) (*(to) = (value))
#endif

kernel GROUP_OF(1) void reblock_rows(global const UNIT *restrict in, global UNIT *restrict out,
                                     struct bricks b, ulong first, ulong end, ulong slabs)
{
    const ulong run = RUN ? RUN : b.block[2].value, nz = b.grid[2];
    const ulong brick_units = b.block[0].value * b.block[1].value * run;
    first += get_group_id(0) * slabs;
    for (ulong index = first; index < min(first + slabs, end); index++) {
        const struct slab slab = find_slab(b, index);
#if TO_BRICKS
        global const UNIT *ahead = in + find_slab(b, index + 1).in_grid;
        for (ulong brick = 0, z = 0; z < nz; brick++, z += run) {
            global UNIT *to = out + slab.in_bricks + brick * brick_units;
            const ulong inside = RUN == 1 ? 1 : min(run, nz - z);
            for (ulong y = 0; y < b.block[1].value; y++, ahead += run) {
                PREFETCH(ahead);
                global const UNIT *from = in + slab.in_grid + y * nz + z;
                if (RUN != 1 && y < slab.rows && inside == run) /* one unit is faster unbranched */
                    for (ulong i = 0; i < run; i++)
                        PUT(from[i], to++);
                else
                    for (ulong i = 0; i < run; i++)
                        PUT(y < slab.rows && i < inside ? from[i] : (UNIT)0, to++);
            }
        }
#else
        const ulong ahead = find_slab(b, index + 1).in_bricks - slab.in_bricks;
        global UNIT *to = out + slab.in_grid;
        for (ulong y = 0; y < slab.rows; y++) {
            global const UNIT *from = in + slab.in_bricks + y * run;
            for (ulong z = 0; z < nz; z += run, from += brick_units) {
                PREFETCH(from + ahead);
                if (RUN == 1 || z + run <= nz)
                    for (ulong i = 0; i < run; i++)
                        PUT(from[i], to++);
                else
                    for (ulong i = 0; i < nz - z; i++)
                        PUT(from[i], to++);
            }
        }
#endif
    }
}
