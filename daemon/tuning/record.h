/* A YAML file of what has been learnt about one device under one driver. It is a flat map that
 * opens with `format`, `device` and `driver`. */
#pragma once

#include "daemon/device/device.h"
#include "daemon/disk.h"
#include "daemon/yaml_map.h"

struct record {
    const struct device *device;
    struct path folder, name;
};

/* The record lives in `base`/`kind`; with no base it is never read or written. */
struct record record_for(const struct device *device, const char *base, const char *kind);

/* Passes on every pair but the opening three. False if there is no file, or after a warning if it
 * is damaged, in which case it is renamed and the caller forgets what it was given. */
bool record_read(const struct record *record, yaml_pair_fn *on_pair, void *context);

/* `texts` are keys and values in turn. */
int record_write(const struct record *record, const char *const *texts, size_t count,
                 struct gc_error *err);
