#include "daemon/tuning/record.h"

#include "daemon/log.h"

#include <inttypes.h>
#include <string.h>

#define FORMAT "1"
#define OPENING(device) {"format", FORMAT, "device", (device)->name, "driver", (device)->driver}

struct reading {
    const char *opening[6];
    size_t seen;
    yaml_pair_fn *on_pair;
    void *context;
};

struct record record_for(const struct device *device, const char *base, const char *kind)
{
    /* A CPU's count of units follows the cores that the daemon is given. */
    return (struct record){
        device, *base ? path_of("%s/%s", base, kind) : (struct path){""},
        path_of("%016" PRIx64 "-%" PRIu64 ".yaml", device->identity, device->compute_units)};
}

static int on_any_pair(void *context, const char *key, const char *value, struct gc_error *err)
{
    struct reading *reading = context;
    if (reading->seen == COUNT_OF(reading->opening))
        return reading->on_pair(reading->context, key, value, err);
    const char *const *wanted = &reading->opening[reading->seen];
    reading->seen += 2;
    if (strcmp(key, wanted[0]) != 0 || strcmp(value, wanted[1]) != 0)
        return gc_fail(err, GC_ERR_INVALID, "expected '%s: %s'", wanted[0], wanted[1]);
    return 0;
}

bool record_read(const struct record *record, yaml_pair_fn *on_pair, void *context)
{
    const struct path path = path_of("%s/%s", record->folder.text, record->name.text);
    FILE *file = record->folder.text[0] ? fopen(path.text, "re") : NULL;
    if (!file)
        return false;
    struct reading reading = {OPENING(record->device), 0, on_pair, context};
    struct gc_error err;
    int rc = yaml_map_read(file, path.text, on_any_pair, &reading, &err);
    fclose(file);
    if (rc == 0 && reading.seen < COUNT_OF(reading.opening))
        rc = gc_fail(&err, GC_ERR_INVALID, "%s: it is cut short", path.text);
    if (rc < 0)
        log_warning("ignoring a damaged file: %s", err.message);
    struct folder folder;
    if ((rc == GC_ERR_INVALID || rc == GC_ERR_TOO_LARGE) &&
        folder_open(NULL, record->folder.text, &folder, &err) == 0) {
        disk_set_aside(&folder, strrchr(path.text, '/') + 1, &err);
        folder_close(&folder);
    }
    return rc == 0;
}

int record_write(const struct record *record, const char *const *texts, size_t count,
                 struct gc_error *err)
{
    const char *const opening[] = OPENING(record->device);
    AUTO_FREE char *text = malloc(YAML_MAP_MAX_BYTES);
    size_t head = 0, body = 0;
    if (!record->folder.text[0])
        return gc_fail(err, GC_ERR_UNSUPPORTED, "the daemon has no folder to write to");
    if (!text || !(head = yaml_map_write(opening, COUNT_OF(opening), text, YAML_MAP_MAX_BYTES)) ||
        !(body = yaml_map_write(texts, count, text + head, YAML_MAP_MAX_BYTES - head)))
        return gc_fail_memory(err);
    return disk_replace(record->folder.text, record->name.text, &(struct iovec){text, head + body},
                        1, true, err);
}
