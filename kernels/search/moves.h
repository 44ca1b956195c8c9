/* Following a query's nearest row from one search to the next, when only some rows have moved.
 * daemon/ops/search/moves.h is the host's half. */
#include "kernels/search/search.h"

/* On true scores: the row's is at most `upper`, and every other row's is at least `lower`. */
struct leader {
    uint row;
    float upper, lower;
};

/* `met` is of the rows that have moved, none of which scores under `least`. */
INLINE struct leader leader_of_all(struct leader old, bool old_has_moved, struct leader met,
                                   float least)
{
    if (old_has_moved)
        return (struct leader){met.row, met.upper, met.lower < old.lower ? met.lower : old.lower};
    if (old.upper <= met.upper)
        return (struct leader){old.row, old.upper, least < old.lower ? least : old.lower};
    return (struct leader){met.row, met.upper, -INFINITY}; /* the old row has no lower bound */
}
