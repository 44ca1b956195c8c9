#include "daemon/config.h"

#include "daemon/log.h"
#include "daemon/yaml_map.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stddef.h>
#include <string.h>

struct key;
typedef int parser(const struct key *key, const char *text, void *out, struct gc_error *err);
static parser parse_path, parse_count, parse_size, parse_choice;

struct key {
    const char *name;
    size_t offset;
    parser *parse;
    uint64_t initial, min, max;
    const char *const *names;
    bool reloads;
};

#define KEY(member, ...) {#member, offsetof(struct config, member), .parse = __VA_ARGS__}

static const char *const truths[] = {"false", "true", NULL};

static const struct key keys[] = {
    KEY(socket, parse_path),
    KEY(socket_group, parse_path),
    KEY(cache_dir, parse_path),
    KEY(state_dir, parse_path),
    KEY(log_level, parse_choice, .initial = LOG_LEVEL_INFO, .names = log_level_names,
        .reloads = true),
    KEY(queues, parse_count, .initial = 4, .min = 1, .max = 64),
    KEY(step_us, parse_count, .initial = CONFIG_AUTO, .min = 1, .max = 10000000),
    KEY(spin_us, parse_count, .initial = CONFIG_AUTO, .max = 100000),
    KEY(hang_timeout_s, parse_count, .initial = 120, .max = 1000000, .reloads = true),
    KEY(idle_exit_s, parse_count, .max = 1000000000, .reloads = true),
    KEY(max_jobs, parse_count, .initial = 16384, .min = 1, .max = 1000000, .reloads = true),
    KEY(max_connections, parse_count, .initial = 4096, .min = 1, .max = 1000000, .reloads = true),
    KEY(message_limit, parse_size, .initial = 4 * GIB, .min = MIB, .reloads = true),
    KEY(memory_budget, parse_size, .initial = CONFIG_AUTO, .min = MIB),
    KEY(pool_size, parse_size, .initial = CONFIG_AUTO),
    KEY(spill_limit, parse_size, .initial = CONFIG_AUTO),
    KEY(user_quota, parse_size, .initial = CONFIG_AUTO, .reloads = true),
    KEY(region_limit, parse_size, .initial = CONFIG_AUTO, .reloads = true),
    KEY(region_quota, parse_size, .initial = CONFIG_AUTO, .reloads = true),
    KEY(programs, parse_count, .initial = 512, .min = 1, .max = 100000),
    KEY(cache_size, parse_size, .initial = GIB, .min = MIB),
    KEY(cache_programs, parse_choice, .initial = true, .names = truths),
    KEY(measure_ceilings, parse_choice, .initial = true, .names = truths),
    KEY(vendor_paths, parse_choice, .initial = true, .names = truths),
};

static int parse_path(const struct key *key, const char *text, void *out, struct gc_error *err)
{
    const size_t length = strlen(text);
    if (length >= PATH_MAX / 2)
        return gc_fail(err, GC_ERR_INVALID, "the path is %zu bytes long; the limit is %d", length,
                       PATH_MAX / 2 - 1);
    if (text[0] == '~')
        return gc_fail(err, GC_ERR_INVALID, "'~' is not expanded; write the whole path");
    memcpy(out, text, length + 1);
    return 0;
}

static int parse_count(const struct key *key, const char *text, void *out, struct gc_error *err)
{
    char *end;
    const uint64_t value = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)text[0]) || *end || (text[0] == '0' && text[1]))
        return gc_fail(err, GC_ERR_INVALID, "'%s' is not a plain whole number", text);
    if (value < key->min || value > key->max)
        return gc_fail(err, GC_ERR_INVALID, "%s is not between %" PRIu64 " and %" PRIu64, text,
                       key->min, key->max);
    *(uint64_t *)out = value;
    return 0;
}

static int parse_size(const struct key *key, const char *text, void *out, struct gc_error *err)
{
    static const struct {
        const char *name;
        double bytes;
    } units[] = {{"", 1},         {"B", 1},    {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30},
                 {"TiB", 0x1p40}, {"kB", 1e3}, {"MB", 1e6},     {"GB", 1e9},     {"TB", 1e12}};
    char *end;
    const double number = strtod(text, &end);
    const bool plain = end > text && end == text + strspn(text, "0123456789.");
    end += strspn(end, " ");
    for (size_t i = 0; plain && i < COUNT_OF(units); i++) {
        if (strcasecmp(end, units[i].name) != 0)
            continue;
        const double bytes = number * units[i].bytes;
        if (bytes < (double)key->min || bytes > 0x1p50)
            return gc_fail(err, GC_ERR_INVALID, "%s is not between %" PRIu64 " MiB and 1024 TiB",
                           text, key->min / MIB);
        *(uint64_t *)out = (uint64_t)bytes;
        return 0;
    }
    return gc_fail(err, GC_ERR_INVALID, "'%s' is not a size such as 256MiB or 1.5GiB", text);
}

static int parse_choice(const struct key *key, const char *text, void *out, struct gc_error *err)
{
    for (uint64_t i = 0; key->names[i]; i++)
        if (strcasecmp(text, key->names[i]) == 0) {
            *(uint64_t *)out = i;
            return 0;
        }
    gc_error_set(err, GC_ERR_INVALID, "'%s' is not one of", text);
    for (int i = 0; key->names[i]; i++)
        gc_append(err->message, sizeof err->message, "%s %s", i ? "," : "", key->names[i]);
    return GC_ERR_INVALID;
}

void config_init(struct config *config)
{
    *config = (struct config){0};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i].initial)
            *(uint64_t *)((char *)config + keys[i].offset) = keys[i].initial;
}

int config_set(struct config *config, const char *name, const char *value, struct gc_error *err)
{
    for (const struct key *key = keys; key < keys + COUNT_OF(keys); key++) {
        if (strcmp(key->name, name) != 0)
            continue;
        void *slot = (char *)config + key->offset;
        if (!*value)
            return gc_fail(err, GC_ERR_INVALID, "%s: the value is missing", name);
        if (key->initial == CONFIG_AUTO && strcasecmp(value, "auto") == 0)
            *(uint64_t *)slot = CONFIG_AUTO;
        else if (key->parse(key, value, slot, err) < 0)
            return gc_error_prefix(err, "%s", name);
        return 0;
    }
    gc_error_set(err, GC_ERR_INVALID, "unknown key '%s'; the keys are", name);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        gc_append(err->message, sizeof err->message, "%s %s", i ? "," : "", keys[i].name);
    return GC_ERR_INVALID;
}

static int on_pair(void *config, const char *key, const char *value, struct gc_error *err)
{
    return config_set(config, key, value, err);
}

int config_read(struct config *config, FILE *file, const char *path, struct gc_error *err)
{
    struct config updated = *config;
    const int rc = yaml_map_read(file, path, on_pair, &updated, err);
    if (rc == 0)
        *config = updated;
    return rc;
}

int config_load(struct config *config, const char *path, struct gc_error *err)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return gc_fail(err, GC_ERR_INVALID, "%s: %s", path, strerror(errno));
    const int rc = config_read(config, file, path, err);
    fclose(file);
    return rc;
}

void config_update(struct config *config, const struct config *fresh)
{
    for (const struct key *key = keys; key < keys + COUNT_OF(keys); key++) {
        char *slot = (char *)config + key->offset;
        const char *value = (const char *)fresh + key->offset;
        if (key->reloads)
            memcpy(slot, value, sizeof(uint64_t));
        else if (memcmp(slot, value,
                        key->parse == parse_path ? strlen(slot) + 1 : sizeof(uint64_t)) != 0)
            log_warning("%s takes effect at the next start", key->name);
    }
}
