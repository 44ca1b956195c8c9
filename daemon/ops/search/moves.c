#include "daemon/ops/search/moves.h"

/* A query that has once been ambiguous stays so, until a whole screen renews its bounds. That comes
 * when each row has moved this often, on average. */
#define MOVES_TO_RENEW 8

static uint64_t most_moved_rows(const struct searcher *s)
{
    return s->search.base.rows.count * 3 / 4 / TILE_ROWS * TILE_ROWS;
}

void moves_prepare(struct run *run, struct searcher *s, struct moves *m, const struct packed *whole)
{
    const uint64_t most = most_moved_rows(s),
                   table_bytes = (s->search.base.rows.count + most) * sizeof *m->host_table;
    if (!(s->follows_moves = most > 0))
        return;
    m->bounds = run_scratch(run, s->search.queries.rows.count * 2 * sizeof(float));
    m->packed = *whole;
    m->packed.base = packed_take_rows(run, s, whole, most);
    m->packed.row_biases = packed_take_biases(run, s, most);
    m->table = run_scratch(run, table_bytes);
    m->host_table = run_host(run, table_bytes);
}

void moves_pack(struct run *run, struct searcher *s, struct moves *m)
{
    const uint64_t rows = s->search.base.rows.count;
    uint64_t count = 0;
    m->padded_rows = 0;
    if (!s->follows_moves || !run_ok(run))
        return;
    for (uint64_t row = 0; row < rows; row++)
        count += !s->has_moved || s->has_moved[row];
    if (count > most_moved_rows(s) || (m->unrenewed += count) > MOVES_TO_RENEW * rows) {
        m->unrenewed = 0;
        return;
    }
    m->padded_rows = round_up(max_u64(count, 1), TILE_ROWS);
    uint32_t *listed = m->host_table + rows;
    memset(listed, 0xff, m->padded_rows * sizeof *listed);
    for (uint32_t row = 0; row < rows; row++)
        if ((m->host_table[row] = s->has_moved[row]))
            *listed++ = row;
    run_write_later(run, m->table, 0, m->host_table, (rows + m->padded_rows) * sizeof *listed);
    pack_chosen(run, s, &m->packed, m->table, rows, m->padded_rows);
    s->skipped_pairs += s->search.queries.rows.count * (rows - m->padded_rows);
}
