/* Turning a square of cells in a CPU's vector registers. */
#include "kernels/element.h"

/* `rows` is `count` vectors of `count` lanes. Each pass moves a bit of the lane's number to the
 * row's. */
#define TRANSPOSE(type, count, rows)                                                               \
    UNROLLED (pass, count == 16 ? 4 : 3) {                                                         \
        WIDE(type, count) dealt[count];                                                            \
        UNROLLED (i, count / 2) {                                                                  \
            dealt[i] = (WIDE(type, count))(rows[2 * i].even, rows[2 * i + 1].even);                \
            dealt[count / 2 + i] = (WIDE(type, count))(rows[2 * i].odd, rows[2 * i + 1].odd);      \
        }                                                                                          \
        UNROLLED (i, count)                                                                        \
            rows[i] = dealt[i];                                                                    \
    }
