/* The stencil again, in numbers that cannot overflow or underflow, for the cells that are not
 * finite or for all of them. One work-item for each cell. It reads the input as it lies. */
#include "kernels/primitives/unbounded.h"
#include "kernels/stencil/stencil.h"

DEFINE_LOAD_UNBOUNDED(load_unbounded, IN, load_one)

INLINE struct unbounded read_unbounded(const struct stencil *s, struct fields f, int c,
                                       const place_t *at, int a, int shift)
{
    index_t offset;
    if (!locate(s, f, at, a, shift, &offset))
        return unbounded_of(0, 0);
    return load_unbounded(f.in + c * s->in_step + offset);
}

/* A central first derivative leaves the cell itself out, so that a NaN there does not spoil it. */
INLINE struct unbounded derivative_at(const struct stencil *s, struct fields f, int c,
                                      const place_t *at, int a)
{
    const bool far = at[a] >= RADIUS;
    const bool leans = BOUNDARY(a) == ONE_SIDED && (!far || at[a] >= SIZE(a) - RADIUS);
    struct unbounded total = unbounded_of(0, 0);
#pragma unroll 1
    for (int j = 0; j < (leans ? WINDOW : DEGREE * RADIUS); j++) {
        const int reach = j < RADIUS ? j + 1 : RADIUS - 1 - j;
        const int to = leans ? FROM_EDGE(far, a, j) - at[a] : reach;
        const int from = leans ? 0 : DEGREE == 1 ? -reach : reach > 0 ? reach - 1 : reach + 1;
        const REAL weight =
            leans ? MIRRORED(far, s->edge[FROM_EDGE(far, a, at[a])][j]) : s->central[j % RADIUS];
        const struct unbounded gap = unbounded_subtract(read_unbounded(s, f, c, at, a, to),
                                                        read_unbounded(s, f, c, at, a, from));
        total = unbounded_add(total, unbounded_multiply(unbounded_of(weight, 0), gap));
    }
    return total;
}

kernel void stencil_unbounded(global const STORED(IN) *restrict in, global REAL *restrict out,
                              struct stencil stencil, uint redoes_all)
{
    const struct stencil *s = &stencil;
    if (s->first + get_global_id(0) >= s->end)
        return;
    place_t at[3];
    const struct fields f = find_tile(s, (struct fields){in, out}, s->first + get_global_id(0), at);
    if (!is_inside(s, at))
        return;
    index_t offset = 0;
    UNROLLED (a, 3)
        offset += BRICKS ? offset_along(s, a, at[a]) : at[a] * s->axes[a].out_stride;

#pragma unroll 1
    for (int o = 0; o < OUTPUTS; o++) {
        global REAL *cell = f.out + o * s->out_step + offset;
        if (!redoes_all && isfinite(*cell))
            continue;
        struct unbounded total = unbounded_of(0, 0);
#pragma unroll 1
        for (int term = 0; term < 3 * INPUTS; term++) {
            const int c = term / 3, a = term % 3;
            if (SIGN(o, c, a))
                total = unbounded_add(
                    total, unbounded_multiply(unbounded_of(SIGN(o, c, a) * s->scale[a], 0),
                                              derivative_at(s, f, c, at, a)));
        }
        *cell = unbounded_round(total);
    }
}
