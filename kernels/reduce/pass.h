/* One pass of a reduction. Its input is [outer][length][inner], and the middle axis is cut into
 * parts. With one part the pass writes the answers; with more it writes [outer][inner][parts]
 * summaries for another pass to merge. */
#include "kernels/primitives/addressing.h"
#include "kernels/reduce/summary.h"

#pragma options BLOCK_0 BLOCK_1 BLOCK_2 MAPS_OUTPUT MAPS_PLACES MAY_RESCALE

#if SKIP_PADDING
/* Bricks are read as they are stored, and no load straddles two. An accumulator starts from the
 * first cell of a brick, which is never padding. */
#define BRICK_CELLS (BLOCK_0 * BLOCK_1 * BLOCK_2)
#define STARTER(index) ((index) / BRICK_CELLS * BRICK_CELLS)

/* How far the grid fills, along each axis, the brick that holds the cell at `index`. */
INLINE int3 filled_at(const struct pass *pass, ulong index)
{
    int filled[] = {BLOCK_0, BLOCK_1, BLOCK_2};
    uint brick = index / BRICK_CELLS;
    UNROLLED (i, 3)
        if (split_narrow(&brick, pass->bricks[2 - i]) == (uint)pass->bricks[2 - i].value - 1)
            filled[2 - i] = pass->filled[2 - i];
    return (int3)(filled[0], filled[1], filled[2]);
}

/* Which of the cells that are `lanes` on from `index` lie outside the grid. */
INLINE masks padding_at(int3 filled, ulong index, masks lanes)
{
    const masks cell = (int)(index % BRICK_CELLS) + lanes;
    masks padding = cell >= filled.x * BLOCK_1 * BLOCK_2;
    padding = cell % (BLOCK_1 * BLOCK_2) >= filled.y * BLOCK_2 ? (masks)-1 : padding;
    return cell % BLOCK_2 >= filled.z ? (masks)-1 : padding;
}
#else
#define STARTER(index) (index)
#define filled_at(pass, index) ((int3)0)
#define padding_at(filled, index, lanes) ((masks)0)
#endif

/* Any of these may be NULL. */
#define PASS_PARAMETERS                                                                            \
    struct pass pass, struct index_map map, global struct summary *restrict partials,              \
        global int *flags, global ulong *sum, global STORED(IN) * min_out,                         \
        global STORED(IN) * max_out, global long *argmin, global long *argmax,                     \
        global float64 *mean, global float64 *var, global float64 *std, global long *count,        \
        global STORED(IN) * maxabs, global float64 *rms
#define PASS_ARGUMENTS                                                                             \
    pass, map, partials, flags, sum, min_out, max_out, argmin, argmax, mean, var, std, count,      \
        maxabs, rms

#if SUM && !IS_FLOAT
INLINE bool sum_fits(struct summary s)
{
    return s.high == (KIND(IN) == SIGNED ? (long)s.low >> 63 : 0);
}

INLINE float64 sum_as_double(struct summary s)
{
    return s.high == (long)s.low >> 63 ? F64((long)s.low)
                                       : f64_add(f64_mul(F64(s.high), POWER_OF_2(64)), F64(s.low));
}
#endif

/* The rescaling that a slice may need, by the signs that it leaves the first time. */
INLINE int rescale_suspected(struct summary s)
{
    bool is_finite = true, is_small = false;
#if SUM && IS_FLOAT
    is_finite &= f64_is_finite(s.sum);
#endif
#if MOMENTS && PEAK
    is_finite &= fabs(s.m2) < INFINITY;
    is_small |= s.peak > 0 && fabs(s.shift) < SMALL_PEAK && s.m2 < SMALL_PEAK;
#endif
#if SQUARES && PEAK
    is_finite &= s.squares < INFINITY;
    is_small |= s.peak > 0 && s.squares < SMALL_PEAK;
#endif
    return !is_finite ? RESCALE_LARGE : is_small ? RESCALE_SMALL : RESCALE_NONE;
}

/* A count of 0 here means that SKIP_NAN has left nothing. */
INLINE void write_answers(struct summary s, ulong i, PASS_PARAMETERS)
{
#if RESCALE
    if (s.count == 0 ||
        !(RESCALE == RESCALE_LARGE ? f64_less(LARGE_PEAK, s.peak) : f64_less(s.peak, SMALL_PEAK)))
        return;
#else
    if (MAY_RESCALE && s.count && rescale_suspected(s))
        flags[rescale_suspected(s)] = 1;
#endif
    const float64 n = F64(s.count), none = F64(NAN);
    if (count)
        count[i] = s.count;
#if SUM && IS_FLOAT
    if (sum)
        sum[i] = s.count ? f64_bits(UNSCALED(s.sum)) : 0;
    if (mean)
        mean[i] = s.count ? UNSCALED(f64_div(s.sum, n)) : none;
#elif SUM
    if (sum)
        sum[i] = s.low;
    if (flags && !sum_fits(s))
        flags[SUM_TOO_LARGE] = 1;
    if (mean)
        mean[i] = f64_div(sum_as_double(s), n);
#endif
#if RANGE && IS_FLOAT
    if (s.count == 0)
        s.min = s.max = NAN;
    if (maxabs)
        STORE(IN, higher_of(fabs(s.min), fabs(s.max)), maxabs + i);
#elif RANGE
    if (maxabs)
        STORE(IN, max(abs(s.min), abs(s.max)), maxabs + i);
#endif
#if RANGE
    if (min_out)
        STORE(IN, s.min, min_out + i);
    if (max_out)
        STORE(IN, s.max, max_out + i);
#endif
#if WHERE
    if (argmin)
        argmin[i] = s.count ? s.min_at : -1;
    if (argmax)
        argmax[i] = s.count ? s.max_at : -1;
#endif
#if MOMENTS
    const float64 m2 = f64_at_most(s.m2, F64(0)) ? F64(0) : s.m2;
    const float64 variance = s.count > pass.ddof ? f64_div(m2, F64(s.count - pass.ddof)) : none;
    if (var)
        var[i] = UNSCALED(UNSCALED(variance));
    if (std)
        std[i] = UNSCALED(f64_sqrt(variance));
#endif
#if SQUARES
    if (rms)
        rms[i] = s.count ? UNSCALED(f64_sqrt(f64_div(s.squares, n))) : none;
#endif
}

/* For a CPU's loop round `conclude`. In vectors, each output that is NULL would get a store with
 * all its lanes masked, which takes a core hundreds of cycles. */
#define ONE_BY_ONE(i, first, end)                                                                  \
    _Pragma("clang loop vectorize(disable)") for (int i = (first); i < (end); i++)

/* Hands on the summary of one part of the slice (outer, column). */
INLINE void conclude(struct summary s, ulong outer, ulong column, ulong part, PASS_PARAMETERS)
{
    ulong slice = outer * pass.inner + column;
#if MAPS_PLACES
    if (pass.maps_places) {
        s.min_at = row_major_index(&map, (outer * pass.length + s.min_at) * pass.inner + column);
        s.max_at = row_major_index(&map, (outer * pass.length + s.max_at) * pass.inner + column);
    }
#endif
    if (partials) {
        partials[slice * pass.parts.value + part] = s;
        return;
    }
    slice += pass.first_slice;
#if MAPS_OUTPUT
    slice = row_major_index(&map, slice);
#endif
    write_answers(s, slice, PASS_ARGUMENTS);
}
