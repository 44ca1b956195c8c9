/* Transposing a square of cells in a CPU's vector registers. */
#include "kernels/primitives/element.h"

/* The even lanes of two vectors, or with an `n` of 1 the odd ones. Every CPU driver compiles with
 * Clang, which makes twice as many instructions of (a.even, b.even). */
#define EVERY_OTHER_8(n) n, n + 2, n + 4, n + 6, n + 8, n + 10, n + 12, n + 14
#define EVERY_OTHER_16(n) EVERY_OTHER_8(n), EVERY_OTHER_8(n + 16)
#define DEAL(count, a, b, n) __builtin_shufflevector(a, b, CAT(EVERY_OTHER_, count)(n))

/* `rows` is `count` vectors of `count` lanes. Each pass moves a bit of the lane's number to the
 * row's. */
#define TRANSPOSE(type, count, rows)                                                               \
    UNROLLED (pass, count == 16 ? 4 : 3) {                                                         \
        WIDE(type, count) dealt[count];                                                            \
        UNROLLED (i, count / 2) {                                                                  \
            dealt[i] = DEAL(count, rows[2 * i], rows[2 * i + 1], 0);                               \
            dealt[count / 2 + i] = DEAL(count, rows[2 * i], rows[2 * i + 1], 1);                   \
        }                                                                                          \
        UNROLLED (i, count)                                                                        \
            rows[i] = dealt[i];                                                                    \
    }
