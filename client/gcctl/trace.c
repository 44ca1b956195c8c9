#include "client/gcctl/trace.h"

#include "client/gcctl/formats/formats.h"

#include <jansson.h>
#include <string.h>

enum { TRACK_KERNELS = 1, TRACK_UPLOADS, TRACK_DOWNLOADS };

static json_t *label(const char *kind, int track, const char *name)
{
    return json_pack("{ss ss si si s{ss}}", "name", kind, "ph", "M", "pid", 1, "tid", track, "args",
                     "name", name);
}

static double us_after(const gc_value *event, const char *moment, uint64_t origin_ns)
{
    const uint64_t ns = gc_uint(gc_get(event, moment));
    return ns > origin_ns ? (double)(ns - origin_ns) / 1e3 : 0;
}

static json_t *slice(const gc_value *event, uint64_t origin_ns)
{
    const char *name = gc_text(gc_get(event, "name"));
    const int track = strcmp(name, "upload") == 0     ? TRACK_UPLOADS
                      : strcmp(name, "download") == 0 ? TRACK_DOWNLOADS
                                                      : TRACK_KERNELS;
    return json_pack("{ss ss si si sf sf s{sf sf}}", "name", name, "ph", "X", "pid", 1, "tid",
                     track, "ts", us_after(event, "start_ns", origin_ns), "dur",
                     us_after(event, "end_ns", gc_uint(gc_get(event, "start_ns"))), "args",
                     "queued_us", us_after(event, "queued_ns", origin_ns), "submitted_us",
                     us_after(event, "submit_ns", origin_ns));
}

static void dump(FILE *file, const void *trace)
{
    json_dumpf(trace, file, JSON_REAL_PRECISION(12));
    fputc('\n', file);
}

int trace_write(const char *path, const char *method, const gc_value *result, struct gc_error *err)
{
    const gc_value *events = gc_get(result, "timing.events");
    json_t *list =
        json_pack("[oooo]", label("process_name", 0, gc_text(gc_get(result, "device_name"))),
                  label("thread_name", TRACK_KERNELS, "kernels"),
                  label("thread_name", TRACK_UPLOADS, "uploads"),
                  label("thread_name", TRACK_DOWNLOADS, "downloads"));
    uint64_t origin_ns = UINT64_MAX;
    for (size_t i = 0; i < gc_length(events); i++)
        origin_ns = min_u64(origin_ns, gc_uint(gc_get(gc_at(events, i), "queued_ns")));
    for (size_t i = 0; i < gc_length(events); i++)
        json_array_append_new(list, slice(gc_at(events, i), origin_ns));
    json_auto_t *trace = json_pack("{so s{ss ss?}}", "traceEvents", list, "otherData", "method",
                                   method, "variant", gc_text(gc_get(result, "variant")));
    return trace ? file_replace(path, dump, trace, err) : gc_fail_memory(err);
}
