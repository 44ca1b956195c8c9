#include "daemon/ops/kmeans/gather.h"

struct elementwise copier_new(const struct run *run, const struct row_set *set, enum gc_dtype real)
{
    return elementwise_of(
        run->device,
        rows_program(&source_kmeans_copy, (struct measure){GC_SQEUCLIDEAN, real}, set, set), 1,
        8192);
}

void gather_rows(struct run *run, const struct row_set *set, enum gc_dtype real,
                 struct choice choice, struct buffer *to)
{
    const struct elementwise copier = copier_new(run, set, real);
    FOR_STEPS (step, run, .total = choice.count * set->columns, .granule = copier.in_group,
               .bytes = 16)
        RUN_ELEMENTWISE(run, &copier, &kernel_copy_rows, step, .a = set->buffer, .rows = set->rows,
                        .columns = set->columns, .chosen = choice.chosen, .first_row = choice.first,
                        .period = choice.period ? choice.period : choice.count, STEP_ARGS(step),
                        .to = to);
}

/* A set on the device of just those rows. */
static struct row_set upload_rows(struct run *run, const struct row_set *points,
                                  const uint32_t *rows, uint64_t count)
{
    struct row_set picked = *points;
    const struct rows whole = points->rows;
    const size_t size = gc_dtype_size(picked.layout->dtype);
    const uint64_t together = whole.column_stride == 1 ? picked.columns : 1,
                   parts = picked.columns / together;
    picked.rows = (struct rows){count, picked.columns, 1};
    picked.buffer = run_scratch(run, rows_bytes(&picked));
    char *bytes = run_host(run, rows_bytes(&picked));
    FOR_ON_HOST (part, run, count * parts) {
        const uint64_t cell =
            rows[part / parts] * whole.row_stride + part % parts * whole.column_stride;
        memcpy(bytes + part * together * size, stream_bytes(picked.stream) + cell * size,
               together * size);
    }
    run_write_later(run, picked.buffer, 0, bytes, rows_bytes(&picked));
    return picked;
}

void gather_from_host(struct run *run, const struct clusters *c, const uint32_t *rows,
                      uint64_t count, struct buffer *to)
{
    const int mark = run->scratch_count;
    if (c->points.stream) {
        const struct row_set picked = upload_rows(run, &c->points, rows, count);
        gather_rows(run, &picked, c->real, (struct choice){NULL, count}, to);
    } else {
        struct buffer *chosen = run_scratch(run, count * sizeof *rows);
        run_write_later(run, chosen, 0, rows, count * sizeof *rows);
        gather_rows(run, &c->points, c->real, (struct choice){chosen, count}, to);
    }
    run_release(run, mark);
}

struct row_set gathered_set(const struct clusters *c, struct buffer *buffer, uint64_t count,
                            struct gc_layout *layout)
{
    *layout = (struct gc_layout){c->real, 2, {count, c->points.columns}};
    return row_set_of("points", (struct view){layout, buffer});
}

static struct gc_array array_of(const struct row_set *set)
{
    return (struct gc_array){{GC_INLINE},
                             {set->layout->dtype,
                              2,
                              {set->rows.count, set->columns},
                              .column_major = set->layout->column_major}};
}

void gather_call(struct run *run, const struct op *op, enum gc_metric metric,
                 const struct row_set *a, const struct row_set *b, uint64_t k,
                 struct buffer *const *out)
{
    const int mark = run->scratch_count;
    const bool was_ok = run_ok(run);
    const struct gc_array x = array_of(a), y = array_of(b);
    union gc_args args;
    metric = metric == GC_COSINE ? metric : GC_EUCLIDEAN;
    if (op == &op_knn)
        args.knn = (struct gc_knn_args){x, y, .k = (int64_t)k, .metric = metric};
    else
        args.distance = (struct gc_distance_args){x, y, metric};
    call_op(run, op, &args,
            (const struct view[GC_MAX_INPUTS]){{&x.layout, a->buffer}, {&y.layout, b->buffer}},
            out);
    if (was_ok && run->err->code == GC_ERR_INVALID) { /* of rows that the client does not know */
        run->err->code = 0;
        clusters_refuse_range(run);
    }
    run_release(run, mark);
}
