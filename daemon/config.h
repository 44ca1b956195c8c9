/* The daemon's settings: a flat YAML map, every key optional. */
#pragma once

#include "proto/error.h"

#include <limits.h>
#include <stdio.h>

#define CONFIG_AUTO UINT64_MAX /* the value `auto`: worked out from the device or the machine */

struct config {
    char socket[PATH_MAX], socket_group[PATH_MAX], cache_dir[PATH_MAX], state_dir[PATH_MAX];
    uint64_t log_level;
    uint64_t queues, step_us, spin_us, hang_timeout_s, idle_exit_s;
    uint64_t max_jobs, max_connections, message_limit;
    uint64_t memory_budget, pool_size, spill_limit, user_quota;
    uint64_t region_limit, region_quota;
    uint64_t programs, cache_size, cache_programs, measure_ceilings, vendor_paths;
};

void config_init(struct config *config);

/* Applies the file's keys over `config`, or changes nothing. Errors name `path`, line and key. */
int config_load(struct config *config, const char *path, struct gc_error *err);
int config_read(struct config *config, FILE *file, const char *path, struct gc_error *err);

/* Applies one key, as the command line does. */
int config_set(struct config *config, const char *key, const char *value, struct gc_error *err);

/* Takes from `fresh` the keys that a running daemon can change, and warns of any other change. */
void config_update(struct config *config, const struct config *fresh);
