#include "daemon/runtime/stream.h"

/* How many items the piece that begins at `first` has. Pieces are of one size, as steps are. */
static uint64_t count_from(struct run *run, const struct stream_piece *piece, uint64_t first)
{
    const uint64_t room_bytes = piece->stream->piece_bytes, granule = max_u64(piece->granule, 1);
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

static void upload(struct run *run, const struct stream_piece *piece, uint64_t first,
                   uint64_t number)
{
    const struct stream *stream = piece->stream;
    const uint64_t plane_bytes = count_from(run, piece, first) * piece->item_bytes;
    for (uint64_t plane = 0; plane < max_u64(piece->planes, 1); plane++) {
        const uint64_t start = stream->offset + (plane * piece->total + first) * piece->item_bytes;
        for (uint64_t at = 0, size; at < plane_bytes && run_ok(run); at += size) {
            size = region_span(start + at, plane_bytes - at);
            region_pin(stream->region, run->device, start + at);
            queue_write(run->stream_queue, stream->buffers[number % 2], plane * plane_bytes + at,
                        stream->region->base + start + at, size, run->err);
        }
    }
    queue_flush(run->stream_queue);
}

bool stream_next(struct run *run, struct stream_piece *piece)
{
    const struct stream *stream = piece->stream;
    if (piece->number++ == 0)
        piece->scratch_count = run->scratch_count;
    else if (stream)
        run_release(run, piece->scratch_count);
    piece->first += piece->count;
    if (!stream) {
        piece->count = piece->total;
        return piece->number == 1 && run_makes_pass(run, 0);
    }

    if (run->is_sizing) { /* the first piece is the largest */
        piece->count = count_from(run, piece, 0);
        piece->buffer = run_buffer(run, 0);
        return piece->number == 1 && piece->count > 0;
    }
    if (stream->is_progress) {
        run->done = piece->first;
        run->total = piece->total;
    }
    if (piece->first == piece->total)
        return false;
    run_pause(run);
    if (piece->first == 0)
        upload(run, piece, 0, piece->number);
    if (run_ok(run))
        queue_wait(run->stream_queue, run->err);
    timing_take(queue_timing(run->queue), queue_timing(run->stream_queue));
    piece->count = count_from(run, piece, piece->first);
    piece->buffer = stream->buffers[piece->number % 2];
    if (piece->first + piece->count < piece->total)
        upload(run, piece, piece->first + piece->count, piece->number + 1);
    run_count(run, "pieces", 1);
    return run_ok(run);
}
