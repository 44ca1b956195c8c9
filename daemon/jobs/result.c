#include "daemon/jobs/result.h"

#include "daemon/tuning/roofline.h"

#include <math.h>

static void pack_scalar(struct gc_pack *pack, const char *key, const struct gc_array *array)
{
    const long double value = gc_dtype_read(array->layout.dtype, array->place.data, 0);
    const char kind = gc_dtype_kind(array->layout.dtype);
    if (kind == 'f')
        gc_pack_real(pack, key, (double)value);
    else if (kind == 'b')
        gc_pack_bool(pack, key, value != 0);
    else if (kind == 'i')
        gc_pack_int(pack, key, (int64_t)value);
    else
        gc_pack_uint(pack, key, (uint64_t)value);
}

/* An output with no key, which is put's, describes itself in the result's own map. */
static void pack_output(struct gc_pack *pack, const char *key, const struct operand *output,
                        bool ran)
{
    struct gc_array array = output->wire;
    if (!ran && array.place.form == GC_INLINE)
        array.place.form = GC_ABSENT;
    if (array.place.form == GC_INLINE && array.layout.ndim == 0) {
        pack_scalar(pack, key, &array);
        return;
    }
    if (key)
        gc_pack_map(pack, key);
    gc_array_pack(pack, &array);
    if (output->is_spilled)
        gc_pack_bool(pack, "spilled", true);
    if (key)
        gc_pack_end(pack);
}

static void pack_timing(struct gc_pack *pack, const struct job *job, const struct account *account)
{
    static const char *const phase_keys[PHASE_COUNT] = {"build_us", "upload_us", "kernel_us",
                                                        "download_us"};
    const struct timing *timing = account->timing;
    gc_pack_map(pack, "timing");
    gc_pack_real(pack, "wait_us", (double)(account->started_ns - job->received_ns) / 1e3);
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        gc_pack_real(pack, phase_keys[phase], (double)timing->phase_ns[phase] / 1e3);
    gc_pack_real(pack, "total_us", (double)(now_ns() - job->received_ns) / 1e3);
    gc_pack_list(pack, "events");
    for (const struct event *e = timing->events; e < timing->events + timing->event_count; e++) {
        gc_pack_map(pack, NULL);
        gc_pack_text(pack, "name", e->name);
        gc_pack_uint(pack, "queued_ns", e->queued_ns);
        gc_pack_uint(pack, "submit_ns", e->submit_ns);
        gc_pack_uint(pack, "start_ns", e->start_ns);
        gc_pack_uint(pack, "end_ns", e->end_ns);
        gc_pack_end(pack);
    }
    gc_pack_end(pack);
    gc_pack_end(pack);
}

static void pack_remarks(struct gc_pack *pack, const struct remarks *remarks)
{
    gc_pack_list(pack, "warnings");
    for (int i = 0; i < remarks->warning_count; i++)
        gc_pack_text(pack, NULL, remarks->warnings[i]);
    gc_pack_end(pack);
    if (remarks->reason_count) {
        gc_pack_list(pack, "passes");
        for (int i = 0; i < remarks->reason_count; i++)
            gc_pack_text(pack, NULL, remarks->reasons[i]);
        gc_pack_end(pack);
    }
    gc_pack_map(pack, "counters");
    for (int i = 0; i < remarks->counter_count; i++)
        gc_pack_uint(pack, remarks->counters[i].name, remarks->counters[i].value);
    gc_pack_end(pack);
}

void result_pack(struct gc_pack *pack, const struct job *job, const struct ceilings *ceilings,
                 const struct account *account)
{
    const struct gc_output_names names = gc_method_outputs(job->op->method, job->plan.args);
    for (int i = 0; i < GC_MAX_OUTPUTS && !job->method->is_benchmark; i++)
        if (job->plan.outputs[i].made)
            pack_output(pack, names.list[i], &job->outputs[i], account != NULL);
    const struct variant *variant = account ? account->variant : NULL;
    gc_pack_text(pack, "device", job->device->id);
    gc_pack_text(pack, "device_name", job->device->name);
    gc_pack_uint(pack, "workspace_bytes", job->workspace_bytes);
    if (account) {
        gc_pack_text(pack, "variant", variant ? variant->name : NULL);
        pack_remarks(pack, &account->remarks);
        pack_timing(pack, job, account);
    }
    const struct roofline roofline = roofline_of(
        ceilings, &job->plan, variant, account ? &account->remarks : &(struct remarks){0});
    roofline_pack(pack, &roofline, account ? account->took_us : NAN);
}
