/* The whole base, packed. That of a resident array stays with it, and grows as it does. */
#pragma once

#include "daemon/ops/search/pack.h"
#include "daemon/store/prepared.h"

enum {
    NOTE_CAPACITY,
    NOTE_CENTRED_ROWS,
    NOTE_CENTRED_LENGTH,
    NOTE_DEBT_NS,
    NOTE_DECLINES_LEFT,
    NOTE_WAS_ROOMY
};

/* Given the shape in `packed`, it fills in the centre and at least `padded_rows` of the base, and
 * sets the status words for them. Rows past the searcher's may be those of a longer array: *record
 * says how many there are. */
void packed_base_take(struct run *run, struct searcher *searcher, struct packed *packed,
                      uint64_t padded_rows, struct prepared *record);

/* False if the array has no record for this searcher. The run holds the buffers of one. */
bool packed_base_find(struct run *run, const struct searcher *searcher, const struct packed *packed,
                      struct prepared *record);

/* Does nothing unless the base is resident. */
void packed_base_leave(const struct run *run, const struct searcher *searcher,
                       const struct packed *packed, struct prepared record);
