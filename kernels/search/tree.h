/* A tree of boxes over points that are in order along a curve. docs/search.md gives the method.
 *
 * A block has WIDTH lanes. In a leaf each is a point, and in a higher block each is the box of one
 * block of the level below. `points` is [leaf][COLUMNS][WIDTH] and `boxes` is
 * [block][low, high][COLUMNS][WIDTH], both of B. `lowest` is [block][WIDTH] for all levels: the
 * lowest row in that lane that may be found, or NO_ROW.
 *
 * A box's distance takes the same steps as a point's, and each step is monotonic. So it is a true
 * bound on the rounded distances of the points, with no slack. */
#include "kernels/primitives/points.h"
#include "kernels/search/args.h"

#pragma options WIDTH

/* The type of totals and distances, which are only compared. None is negative, so with no float64
 * their bits serve. */
#if FP64
#define SIZE double
#define TO_SIZE(x) (x)
#define FROM_SIZE(x) (x)
#else
#define SIZE long
#define TO_SIZE(x) (long)f64_bits(x)
#define FROM_SIZE f64_of_bits
#endif
#define ENDLESS TO_SIZE(F64(INFINITY))

typedef WIDE(SIZE, WIDTH) lanes;
typedef WIDE(uint, WIDTH) words;

#define LANE_NUMBERS CAT(NUMBERS_TO_, WIDTH)
#define NUMBERS_TO_8 ((uint8)(0, 1, 2, 3, 4, 5, 6, 7))
#define NUMBERS_TO_16 ((uint16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15))

#define LESSER(x, y) ((y) < (x) ? (y) : (x)) /* the first, if the second is NaN */
#define GREATER(x, y) ((y) > (x) ? (y) : (x))
#define EITHER(x, y) ((x) | (y))

/* Combines the lanes of a vector of that type. */
#define FOLD(type, combine, vector) CAT(FOLD_, WIDTH)(type, combine, vector)
#define FOLD_16(type, combine, v)                                                                  \
    ({                                                                                             \
        const CAT(type, 8) eight = combine((v).lo, (v).hi);                                        \
        FOLD_8(type, combine, eight);                                                              \
    })
#define FOLD_8(type, combine, v)                                                                   \
    ({                                                                                             \
        const CAT(type, 4) four = combine((v).lo, (v).hi);                                         \
        const CAT(type, 2) two = combine(four.lo, four.hi);                                        \
        combine(two.x, two.y);                                                                     \
    })

/* A GPU would put the vector in memory to index it, and NVIDIA's compiler makes branches of a
 * comparison with each lane's number. So each bit of the number picks a half. */
#if GPU
#define PICK_LANE(type, vector, lane)                                                              \
    ({                                                                                             \
        const uint wanted = (lane);                                                                \
        type left[WIDTH];                                                                          \
        UNROLLED (other, WIDTH)                                                                    \
            left[other] = LANE(type, vector, other);                                               \
        UNROLLED (bit, WIDTH == 16 ? 4 : 3)                                                        \
            UNROLLED (pair, WIDTH / 2 >> bit)                                                      \
                left[pair] = wanted >> bit & 1 ? left[2 * pair + 1] : left[2 * pair];              \
        left[0];                                                                                   \
    })
#else
#define PICK_LANE LANE
#endif

/* A bit for each lane in which a comparison of words, or one of doubles, is true. */
#define WORD_BITS(truths) bits_of(WIDE(as_uint, WIDTH)(truths))
#define NARROWED(truths) CONVERT(int, WIDTH)(truths)
INLINE uint bits_of(words truths)
{
#if !GPU && defined(__AVX512DQ__) && WIDTH == 16
    return __builtin_ia32_cvtd2mask512(as_int16(truths));
#elif !GPU && defined(__AVX__) && WIDTH == 16
    return __builtin_ia32_movmskps256(as_float8(truths.lo)) |
           __builtin_ia32_movmskps256(as_float8(truths.hi)) << 8;
#else
    const words bits = truths & (words)1 << LANE_NUMBERS;
    return FOLD(uint, EITHER, bits);
#endif
}

INLINE uint first_bit(uint bits)
{
    return popcount(~bits & (bits - 1));
}

INLINE words load_lowest(global const uint *lowest, ulong block)
{
    return FETCH_ALIGNED(uint, WIDTH, lowest + block * WIDTH);
}

#define LEAF_AT(points, leaf) ((points) + (ulong)(leaf) * (COLUMNS * WIDTH))
#define BOXES_AT(boxes, tree, block)                                                               \
    ((boxes) + (ulong)((block) - (tree).starts[1]) * (2 * COLUMNS * WIDTH))

/* A total up to `within` is no further than the distance, and one above `beyond` is further. */
struct edge {
    SIZE within, beyond;
};

#if FP64
#include "kernels/search/tree_native.h"
#else
#include "kernels/search/tree_soft.h"
#endif
