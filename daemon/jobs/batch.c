#include "daemon/jobs/batch.h"

#include "daemon/jobs/sharing.h"

#include <math.h>

#define MOST_ROW_BYTES (2 * MIB) /* which are copied under the lock */
#define MOST_STEPS 4 /* that others may add to a short job; or to a long one, times its own */

bool batch_can_take(const struct job *job)
{
    bool can = job->plan.most_shared_rows && !job->runs_alone && job->weight != ALONE &&
               !job->method->is_benchmark && !job->named_variant && !job->options.progress &&
               !job->options.await_ceilings && job->inputs[0].wire.place.form == GC_INLINE &&
               job->inputs[0].wire.layout.shape[0] > 0;
    for (int i = 1; can && i < GC_MAX_INPUTS; i++)
        can = job->inputs[i].wire.place.form <= GC_NAMED;
    for (int i = 0; can && i < GC_MAX_OUTPUTS; i++)
        can = !job->plan.outputs[i].made || job->outputs[i].wire.place.form == GC_INLINE;
    return can;
}

static struct gc_array *rows_of(struct batch *batch)
{
    struct gc_input inputs[GC_MAX_INPUTS];
    gc_method_inputs(batch->members[0].job->op->method, &batch->args, inputs);
    return inputs[0].array;
}

static bool admit(void *context, struct job *job)
{
    struct batch *batch = context;
    const struct job *first = batch->members[0].job;
    if (job->op != first->op || batch->count == MAX_MEMBERS || !batch_can_take(job))
        return false;
    struct gc_layout *all = &rows_of(batch)->layout;
    const struct gc_layout *own = &job->inputs[0].wire.layout;
    const uint64_t rows = all->shape[0] + own->shape[0];
    const double flops =
        first->plan.flops * (double)rows / (double)first->inputs[0].wire.layout.shape[0];
    bool fits = own->dtype == all->dtype && rows <= first->plan.most_shared_rows &&
                gc_layout_bytes(all) + gc_layout_bytes(own) <= MOST_ROW_BYTES &&
                estimate_ns(first->device, 0, flops) <= batch->most_ns;
    for (int i = 1; i < GC_MAX_INPUTS; i++)
        fits &= job->inputs[i].array == first->inputs[i].array;
    if (!fits || !job->op->join(&batch->args, job->plan.args))
        return false;
    batch->members[batch->count++] = (struct member){job, all->shape[0]};
    all->shape[0] = rows;
    return true;
}

/* A failure here is the batch's, after which its members run alone. */
static void make_job(const struct device_scheduler *ds, struct batch *batch)
{
    const struct job *first = batch->members[0].job;
    struct gc_array *rows = rows_of(batch);
    const uint64_t row_bytes = gc_layout_bytes(&rows->layout) / rows->layout.shape[0];
    rows->place.data = batch->rows = malloc(gc_layout_bytes(&rows->layout));
    for (const struct member *m = batch->members; batch->rows && m < batch->members + batch->count;
         m++)
        memcpy(batch->rows + m->first_row * row_bytes, m->job->inputs[0].wire.place.data,
               gc_layout_bytes(&m->job->inputs[0].wire.layout));

    struct job *job = &batch->job;
    job_init(job, first->op, &batch->args);
    job->device = first->device;
    job->options.priority = first->options.priority;
    for (int i = 1; i < GC_MAX_INPUTS; i++)
        job->inputs[i].array = first->inputs[i].array ? array_ref(first->inputs[i].array) : NULL;
    if (!batch->rows)
        (void)gc_fail_memory(&job->err);
    else
        job->op->check(&job->plan, &job->err);
    for (int i = 0; i < GC_MAX_OUTPUTS; i++)
        job->outputs[i].wire = (struct gc_array){{GC_INLINE}, job->plan.outputs[i].layout};
    job->weight = sharing_weigh(ds, job);
}

struct batch *batch_gather(struct device_scheduler *ds, struct job *first)
{
    AUTO_FREE struct batch *batch =
        ds->load > ds->running + 1 && batch_can_take(first) ? malloc(sizeof *batch) : NULL;
    if (!batch)
        return NULL;
    batch->args = *first->plan.args;
    batch->most_ns = MOST_STEPS * fmax(ds->step_ns, estimate_ns(ds->device, first->plan.bytes,
                                                                first->plan.flops));
    batch->members[0] = (struct member){first, 0};
    batch->count = 1;
    fair_queue_offer(&ds->waiting, first->options.priority, admit, batch);
    if (batch->count == 1)
        return NULL;
    make_job(ds, batch);
    for (int i = 0; i < batch->count; i++)
        batch->members[i].job->batch = batch;
    batch->live_count = batch->count;
    ds->running += batch->count;
    return MOVE(batch);
}

void batch_leave(struct device_scheduler *ds, struct job *member)
{
    struct batch *batch = MOVE(member->batch);
    for (int i = 0; i < batch->count; i++)
        if (batch->members[i].job == member)
            batch->members[i].job = NULL;
    ds->running--;
    if (--batch->live_count == 0)
        batch->job.stop_code = GC_ERR_CANCELLED;
}

void batch_close(struct batch *batch)
{
    for (int i = 0; i < batch->count; i++)
        if (batch->members[i].job)
            batch->members[i].job->batch = NULL;
}

static uint64_t row_bytes_of(const struct operand *output)
{
    return gc_layout_bytes(&output->wire.layout) / output->wire.layout.shape[0];
}

/* Its rows may be shorter than the batch's, as with a smaller k. */
static bool take_rows(struct operand *own, const struct operand *all, uint64_t first_row)
{
    own->wire.place.data = own->bytes = malloc(gc_layout_bytes(&own->wire.layout));
    for (uint64_t row = 0; own->bytes && row < own->wire.layout.shape[0]; row++)
        memcpy((char *)own->bytes + row * row_bytes_of(own),
               (const char *)all->bytes + (first_row + row) * row_bytes_of(all), row_bytes_of(own));
    return own->bytes != NULL;
}

void batch_deliver(struct batch *batch, const struct ceilings *ceilings, struct account *account)
{
    run_count(&(struct run){.remarks = &account->remarks}, "shared", batch->count);
    for (const struct member *m = batch->members; m < batch->members + batch->count; m++) {
        struct job *job = m->job;
        for (int i = 0; job && i < GC_MAX_OUTPUTS; i++)
            if (job->plan.outputs[i].made &&
                !take_rows(&job->outputs[i], &batch->job.outputs[i], m->first_row))
                (void)gc_fail_memory(&job->err);
        if (!job || job->err.code)
            continue;
        job->plan.bytes = batch->job.plan.bytes;
        job->plan.flops = batch->job.plan.flops;
        job->plan.product_flops = batch->job.plan.product_flops;
        job->workspace_bytes = batch->job.workspace_bytes;
        gc_pack_reply(&job->reply, job->id);
        result_pack(&job->reply, job, ceilings, account);
        gc_pack_reply_end(&job->reply);
        job_release_memory(job);
    }
}

void batch_free(struct batch *batch)
{
    job_fini(&batch->job);
    free(batch->rows);
    free(batch);
}
