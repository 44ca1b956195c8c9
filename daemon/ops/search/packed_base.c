#include "daemon/ops/search/packed_base.h"

#define SPARE_ROW_BYTES 64 /* that may be kept for a row, beyond its size in float32 */
#define LARGEST_HALF 65504

enum { BUFFER_ROWS, BUFFER_BIASES, BUFFER_CENTRE, BUFFER_STATUS };

static uint64_t most_row_bytes(const struct searcher *s)
{
    return s->search.base.columns * sizeof(float) + SPARE_ROW_BYTES;
}

static bool may_stay(const struct searcher *s, const struct packed *p)
{
    return s->search.resident.array && p->row_bytes + sizeof(float) <= most_row_bytes(s);
}

static struct prepared_key key_of(const struct searcher *s, const struct packed *p)
{
    const int screen = s->variant->screen;
    return (struct prepared_key){screen == SCREEN_DIRECT ? GC_MANHATTAN : packed_metric(s),
                                 p->padded_columns << 24 | p->tile_rows << 8 |
                                     (uint64_t)s->measure.real << 4 | (uint64_t)screen};
}

bool packed_base_find(struct run *run, const struct searcher *s, const struct packed *p,
                      struct prepared *record)
{
    const struct view *resident = &s->search.resident;
    if (!may_stay(s, p) || !run_ok(run) ||
        !prepared_find(resident->array, resident->buffer, key_of(s, p), record))
        return false;
    for (int i = 0; i < MAX_PREPARED_BUFFERS; i++)
        run_hold(run, record->buffers[i]);
    return true;
}

void packed_base_leave(const struct run *run, const struct searcher *s, const struct packed *p,
                       struct prepared record)
{
    const struct view *resident = &s->search.resident;
    record.key = key_of(s, p);
    if (may_stay(s, p) && run_ok(run))
        prepared_leave(resident->array, resident->buffer, &record,
                       s->search.base.rows.count * most_row_bytes(s));
}

static float longest_row(const struct searcher *s)
{
    float length;
    memcpy(&length, &s->last_status[STATUS_LENGTH], sizeof length);
    return length;
}

/* Waits until the rows are packed, so that other queues may use them. */
static void finish_record(struct run *run, struct searcher *s, const struct packed *p,
                          struct prepared *record)
{
    struct buffer *status = run_scratch(run, sizeof s->last_status);
    run_copy(run, status, 0, s->status, sizeof s->last_status);
    searcher_read_status(run, s);
    run_count(run, "prepared_rows", s->search.base.rows.count - record->rows);
    record->rows = s->search.base.rows.count;
    record->buffers[BUFFER_ROWS] = p->base;
    record->buffers[BUFFER_BIASES] = p->row_biases;
    record->buffers[BUFFER_CENTRE] = p->centre;
    record->buffers[BUFFER_STATUS] = status;
}

static void pack_anew(struct run *run, struct searcher *s, struct packed *p, uint64_t capacity,
                      struct prepared *record)
{
    *p = packed_new(run, s, p->padded_columns, p->tile_rows, capacity);
    *record = (struct prepared){
        .notes = {[NOTE_CAPACITY] = capacity, [NOTE_CENTRED_ROWS] = s->search.base.rows.count}};
    searcher_inspect_base(run, s, 0);
    if (s->variant->screen != SCREEN_DIRECT)
        pack_find_centring(run, s, p);
    pack_base(run, s, p, 0, capacity, 0);
    if (!may_stay(s, p))
        return;
    finish_record(run, s, p, record);
    record->notes[NOTE_CENTRED_LENGTH] = s->last_status[STATUS_LENGTH];
}

/* Jobs on the shorter array may be reading the record. They ignore the rows that are written here,
 * as long as their biases stay; and another job that does this writes the same bytes. */
static void pack_new_rows(struct run *run, struct searcher *s, struct packed *p,
                          uint64_t padded_rows, uint64_t roomy_rows, struct prepared *record)
{
    const uint64_t old_capacity = record->notes[NOTE_CAPACITY];
    uint64_t end = s->search.base.rows.count;
    if (padded_rows > old_capacity) {
        end = record->notes[NOTE_CAPACITY] = roomy_rows;
        p->base = packed_take_rows(run, s, p, end);
        run_copy(run, p->base, 0, record->buffers[BUFFER_ROWS], old_capacity * p->row_bytes);
    }
    p->row_biases = packed_take_biases(run, s, record->notes[NOTE_CAPACITY]);
    run_copy(run, p->row_biases, 0, record->buffers[BUFFER_BIASES], old_capacity * sizeof(float));
    searcher_inspect_base(run, s, record->rows);
    pack_base(run, s, p, record->rows, end - record->rows, record->rows);
    finish_record(run, s, p, record);
}

/* The scale came from rows that were all alike, or that were far smaller than the new ones. */
static bool has_wrong_scale(const struct searcher *s, const struct prepared *record)
{
    float before;
    memcpy(&before, &(uint32_t){record->notes[NOTE_CENTRED_LENGTH]}, sizeof before);
    return !(longest_row(s) <= 2 * before || (before > 0 && longest_row(s) <= LARGEST_HALF)) &&
           s->variant->screen != SCREEN_DIRECT;
}

/* Any centre gives right answers, and a fresh one after each doubling costs a row one more packing.
 */
void packed_base_take(struct run *run, struct searcher *s, struct packed *p, uint64_t padded_rows,
                      struct prepared *record)
{
    const uint64_t rows = s->search.base.rows.count;
    const uint64_t roomy_rows = padded_rows + round_up(rows / GROWTH_SHARE, p->tile_rows);
    const int scratch_count = run->scratch_count;
    const bool is_found = packed_base_find(run, s, p, record) && record->buffers[BUFFER_ROWS];
    bool is_of_use = is_found && rows < 2 * record->notes[NOTE_CENTRED_ROWS];
    if (is_of_use) {
        p->base = record->buffers[BUFFER_ROWS];
        p->row_biases = record->buffers[BUFFER_BIASES];
        p->centre = record->buffers[BUFFER_CENTRE];
        run_copy(run, s->status, 0, record->buffers[BUFFER_STATUS], sizeof s->last_status);
        run->remarks->spared_bytes =
            (double)rows_bytes(&s->search.base) - (double)(rows * p->row_bytes);
        if (record->rows >= rows)
            return;
        pack_new_rows(run, s, p, padded_rows, roomy_rows, record);
        is_of_use = s->last_status[STATUS_NOT_FINITE] || !has_wrong_scale(s, record);
    }
    if (!is_of_use) {
        if (is_found)
            run_release(run, scratch_count);
        run->remarks->spared_bytes = 0;
        pack_anew(run, s, p, is_found ? roomy_rows : padded_rows, record);
    }
    if (s->last_status[STATUS_NOT_FINITE])
        record->buffers[BUFFER_ROWS] = NULL;
    else
        packed_base_leave(run, s, p, *record);
}
