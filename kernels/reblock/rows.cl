/* For CPUs: one work-item copies `each` slabs (see bricks.h), in the order of the side it
 * writes. RUN is the units in a brick's row, or 0 if that is not one of the usual few. */
#include "kernels/reblock/bricks.h"

#pragma options RUN STREAMS TO_BRICKS

/* Streaming only pays when the stores fill whole cache lines, one after another. */
#if STREAMS
#define PUT(value, to) STREAM(value, to)
#else
#define PUT(value, to) (*(to) = (value))
#endif

kernel GROUP_OF(1) void reblock_rows(global const UNIT *restrict in, global UNIT *restrict out,
                                     struct bricks b, ulong first, ulong end, ulong each)
{
    const ulong run = RUN ? RUN : b.block[2].value, nz = b.grid[2];
    const ulong brick_units = b.block[0].value * b.block[1].value * run;
    first += get_group_id(0) * each;
    for (ulong index = first; index < min(first + each, end); index++) {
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

/* For slabs that are too long for one work-item. It copies `each` units, counted slab by slab and
 * in the order of the bricks. */
kernel GROUP_OF(1) void reblock_units(global const UNIT *restrict in, global UNIT *restrict out,
                                      struct bricks b, ulong first, ulong end, ulong each)
{
    const ulong run = RUN ? RUN : b.block[2].value, nz = b.grid[2];
    const ulong brick_units = b.block[0].value * b.block[1].value * run;
    ulong index = first + get_group_id(0) * each, left = min(each, end - index);
    ulong start = split(&index, b.block[2]), y = split(&index, b.block[1]);
    ulong brick = split(&index, b.counts[2]);
    for (; left; index++, brick = 0) {
        const struct slab slab = find_slab(b, index);
        for (; left && brick < b.counts[2].value; brick++, y = 0)
            for (; left && y < b.block[1].value; y++, start = 0) {
                const ulong in_grid = slab.in_grid + y * nz + brick * run;
                const ulong in_bricks = slab.in_bricks + brick * brick_units + y * run;
                const ulong stop = min(run, start + left);
                const ulong inside = y < slab.rows ? min(stop, nz - brick * run) : 0;
                for (ulong i = start; i < inside; i++)
                    out[(TO_BRICKS ? in_bricks : in_grid) + i] =
                        in[(TO_BRICKS ? in_grid : in_bricks) + i];
                for (ulong i = max(start, inside); TO_BRICKS && i < stop; i++)
                    out[in_bricks + i] = 0;
                left -= stop - start;
            }
    }
}
