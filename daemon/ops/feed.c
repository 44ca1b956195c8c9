#include "daemon/ops/feed.h"

void feed_init(struct run *run, struct feed *feed, struct region *region, uint64_t offset,
               uint64_t piece_bytes)
{
    *feed = (struct feed){region, offset, piece_bytes};
    run->is_fed = run->counts_rounds = true;
    for (size_t i = 0; i < COUNT_OF(feed->buffers) && run_ok(run); i++)
        buffer_new(run->device, piece_bytes, &feed->buffers[i], run->err);
}

const char *feed_bytes(const struct run *run, int input)
{
    const struct feed *feed = &run->feeds[input];
    return feed->region ? feed->region->base + feed->offset : NULL;
}

/* How many items the piece that begins at `first` has. Pieces are of one size, as steps are. */
static uint64_t count_from(struct run *run, const struct feed_piece *piece, uint64_t first)
{
    const uint64_t room_bytes = run->feeds[piece->input].piece_bytes,
                   granule = max_u64(piece->granule, 1);
    const uint64_t least_bytes =
        min_u64(granule, piece->total) * piece->item_bytes * max_u64(piece->planes, 1);
    if (least_bytes > room_bytes) {
        run_fail(run, GC_ERR_TOO_LARGE,
                 "the input must pass through %s in pieces of %s at least, and its memory_budget "
                 "of %s leaves room for %s",
                 run->device->id, gc_size_text(least_bytes).text,
                 gc_size_text(run->device->budget_bytes).text, gc_size_text(room_bytes).text);
        return 0;
    }
    const uint64_t left =
        piece->boundary ? piece->boundary - first % piece->boundary : piece->total - first;
    const uint64_t pieces = ceil_div(left, room_bytes / least_bytes * granule);
    return min_u64(round_up(ceil_div(left, pieces), granule), left);
}

static void upload(struct run *run, const struct feed_piece *piece, uint64_t first, uint64_t turn)
{
    const struct feed *feed = &run->feeds[piece->input];
    const uint64_t plane_bytes = count_from(run, piece, first) * piece->item_bytes;
    for (uint64_t plane = 0; plane < max_u64(piece->planes, 1); plane++) {
        const uint64_t start = feed->offset + (plane * piece->total + first) * piece->item_bytes;
        for (uint64_t at = 0, size; at < plane_bytes && run_ok(run); at += size) {
            size = region_span(start + at, plane_bytes - at);
            region_pin(feed->region, run->device, start + at);
            queue_write(run->feed_queue, feed->buffers[turn % 2], plane * plane_bytes + at,
                        feed->region->base + start + at, size, run->err);
        }
    }
    queue_flush(run->feed_queue);
}

bool feed_next(struct run *run, struct feed_piece *piece)
{
    const struct feed *feed = &run->feeds[piece->input];
    if (piece->turn++ == 0)
        piece->scratch_count = run->scratch_count;
    else if (feed->region)
        run_release(run, piece->scratch_count);
    piece->first += piece->count;
    if (!feed->region) {
        piece->count = piece->total;
        piece->buffer = run->in[piece->input];
        return piece->turn == 1 && run_ok(run);
    }

    if (!run->plan->repeats && (piece->input == 0 || !run->feeds[0].region)) {
        run->done = piece->first;
        run->total = piece->total;
    }
    if (piece->first == piece->total)
        return false;
    run_pause(run);
    if (piece->first == 0)
        upload(run, piece, 0, piece->turn);
    if (run_ok(run))
        queue_wait(run->feed_queue, run->err);
    timing_take(queue_timing(run->queue), queue_timing(run->feed_queue));
    piece->count = count_from(run, piece, piece->first);
    piece->buffer = feed->buffers[piece->turn % 2];
    if (piece->first + piece->count < piece->total)
        upload(run, piece, piece->first + piece->count, piece->turn + 1);
    run_count(run, "pieces", 1);
    return run_ok(run);
}
