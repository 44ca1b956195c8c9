/* Transposing a square of cells in a CPU's vector registers. */
#include "kernels/primitives/element.h"

/* The even lanes of two vectors, or with an `n` of 1 the odd ones. Every CPU driver compiles with
 * Clang, which makes twice as many instructions of (a.even, b.even). */
#define EVERY_OTHER_8(n) n, n + 2, n + 4, n + 6, n + 8, n + 10, n + 12, n + 14
#define EVERY_OTHER_16(n) EVERY_OTHER_8(n), EVERY_OTHER_8(n + 16)
#define DEAL(count, a, b, n) __builtin_shufflevector(a, b, CAT(EVERY_OTHER_, count)(n))

/* `rows` is `count` vectors of `count` lanes. Each pass moves a bit of the lane's number to the
 * row's. */
#define TRANSPOSE_WHOLE(type, count, rows)                                                         \
    UNROLLED (pass, count == 16 ? 4 : 3) {                                                         \
        WIDE(type, count) dealt[count];                                                            \
        UNROLLED (i, count / 2) {                                                                  \
            dealt[i] = DEAL(count, rows[2 * i], rows[2 * i + 1], 0);                               \
            dealt[count / 2 + i] = DEAL(count, rows[2 * i], rows[2 * i + 1], 1);                   \
        }                                                                                          \
        UNROLLED (i, count)                                                                        \
            rows[i] = dealt[i];                                                                    \
    }

/* The same for 16, in squares of 8, by the shuffles that are one instruction each in AVX2. */
#define MIXED_0(n)                                                                                 \
    2 * n, 2 * n + 8, 2 * n + 1, 2 * n + 9, 2 * n + 4, 2 * n + 12, 2 * n + 5, 2 * n + 13
#define MIXED_1(n)                                                                                 \
    2 * n, 2 * n + 1, 2 * n + 8, 2 * n + 9, 2 * n + 4, 2 * n + 5, 2 * n + 12, 2 * n + 13
#define MIXED_2(n)                                                                                 \
    4 * n, 4 * n + 1, 4 * n + 2, 4 * n + 3, 4 * n + 8, 4 * n + 9, 4 * n + 10, 4 * n + 11
#define MIX(type, pass, x)                                                                         \
    UNROLLED (i, 8)                                                                                \
        if (!(i >> pass & 1)) {                                                                    \
            const WIDE(type, 8) a = x[i], b = x[i | 1 << pass];                                    \
            x[i] = __builtin_shufflevector(a, b, MIXED_##pass(0));                                 \
            x[i | 1 << pass] = __builtin_shufflevector(a, b, MIXED_##pass(1));                     \
        }
#define TRANSPOSE_QUARTERS(type, count, rows)                                                      \
    {                                                                                              \
        WIDE(type, 8) quarters[4][8];                                                              \
        UNROLLED (q, 4) {                                                                          \
            UNROLLED (i, 8)                                                                        \
                quarters[q][i] = q % 2 ? rows[q / 2 * 8 + i].hi : rows[q / 2 * 8 + i].lo;          \
            MIX(type, 0, quarters[q])                                                              \
            MIX(type, 1, quarters[q])                                                              \
            MIX(type, 2, quarters[q])                                                              \
        }                                                                                          \
        UNROLLED (i, 16) {                                                                         \
            const int at = (i & 4) | (i & 1) << 1 | (i & 2) >> 1; /* as the mixing left them */    \
            rows[i].lo = quarters[i / 8][at], rows[i].hi = quarters[2 + i / 8][at];                \
        }                                                                                          \
    }

#define TRANSPOSE(type, count, rows) CAT(TRANSPOSE_, count)(type, count, rows)
#define TRANSPOSE_8 TRANSPOSE_WHOLE
#if VECTOR_REGISTERS == 32
#define TRANSPOSE_16 TRANSPOSE_WHOLE
#else
#define TRANSPOSE_16 TRANSPOSE_QUARTERS
#endif
