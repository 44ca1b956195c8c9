/* The daemon's settings: a flat YAML map, every key optional. */
#pragma once

#include "proto/error.h"

#include <limits.h>
#include <stdio.h>

#define CONFIG_AUTO UINT64_MAX /* the value `auto`: worked out for each device */

struct config {
    char socket[PATH_MAX], cache_dir[PATH_MAX], state_dir[PATH_MAX];
    uint64_t log_level;
    uint64_t queues;
    uint64_t max_jobs;
    uint64_t max_connections;
    uint64_t memory_budget;
    uint64_t pool_size;
    uint64_t region_limit;
    uint64_t programs;
    uint64_t step_us;
    uint64_t idle_exit_s;
};

void config_init(struct config *config);

/* Applies the file's keys over `config`, or changes nothing. Errors name `path`, line and key. */
int config_load(struct config *config, const char *path, struct gc_error *err);
int config_read(struct config *config, FILE *file, const char *path, struct gc_error *err);

/* Applies one key, as the command line does. */
int config_set(struct config *config, const char *key, const char *value, struct gc_error *err);
