/* The best two of one query's scores, and whose the best is, in two instructions a score.
 *
 * A lane's scores are laid out as a table, a run of RUN to each line. Only the least of each line
 * and of each column is kept. The best score is the least of both, which places it, and any other
 * is in another line or another column. Scores are positive, and so compare as integers, of which
 * an H100 takes the least of three at once. */
#include "kernels/primitives/main_loop.h"

#define RUN 4
#define LINES (2 * WIDTH / RUN) /* in a round */
#define RUN_ROWS (4 * RUN)      /* of the base, which four lanes share */

struct score_pair {
    int best, second;
};

struct top_two {
    struct score_pair lines; /* with the line's number in the bits of `mask` */
    int columns[RUN];
};

INLINE void top_two_clear(struct top_two *p)
{
    p->lines = (struct score_pair){INT_MAX, INT_MAX};
    UNROLLED (c, RUN)
        p->columns[c] = INT_MAX;
}

INLINE void take_score(struct score_pair *two, int score)
{
    two->second = min(two->second, max(two->best, score));
    two->best = min(two->best, score);
}

/* As one statement, since the compiler would otherwise regroup these into pairs. */
INLINE int least_of_three(int a, int b, int c)
{
    asm("{ .reg .s32 t; min.s32 t, %1, %2; min.s32 %0, t, %0; }" : "+r"(a) : "r"(b), "r"(c));
    return a;
}

/* Takes query m's scores from a round that began at base row `row`. */
INLINE void top_two_add(struct top_two *p, float4 scores[WIDTH][TILES], int m, uint row, int mask)
{
    int table[LINES][RUN];
    UNROLLED (n, WIDTH) {
        table[2 * n / RUN][2 * n % RUN] = as_int(PAIR_OF(scores[n], m).x);
        table[2 * n / RUN][2 * n % RUN + 1] = as_int(PAIR_OF(scores[n], m).y);
    }
    UNROLLED (c, RUN) {
        UNROLLED (pair, LINES / 2)
            p->columns[c] =
                least_of_three(p->columns[c], table[2 * pair][c], table[2 * pair + 1][c]);
        if (LINES == 1)
            p->columns[c] = min(p->columns[c], table[0][c]);
    }
    UNROLLED (line, LINES) {
        const int *run = table[line], least = least_of_three(min(run[0], run[1]), run[2], run[3]);
        take_score(&p->lines, (least & ~mask) | (row / RUN_ROWS + line));
    }
}

/* Over the four lanes that share the query. Returns the best's row, which is only right if the
 * second is clear of it by more than the bits that hold a line's or a column's number. */
INLINE uint top_two_close(const struct top_two *p, int mask, struct score_pair *all)
{
    struct score_pair columns = {INT_MAX, INT_MAX};
    UNROLLED (c, RUN)
        take_score(&columns, (p->columns[c] & -RUN) | c);
    const uint column = columns.best & (RUN - 1);
    uint row = (p->lines.best & mask) * RUN_ROWS + column / 2 * 8 + WARP_LANE % 4 * 2 + column % 2;
    *all = (struct score_pair){p->lines.best, min(p->lines.second, columns.second)};
    UNROLLED (bit, 2) {
        const int other = warp_xor_int(all->best, 1 << bit);
        const uint other_row = warp_xor_uint(row, 1 << bit);
        all->second = min(all->second, warp_xor_int(all->second, 1 << bit));
        row = other < all->best ? other_row : row;
        take_score(all, other);
    }
    return row;
}
