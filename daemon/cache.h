/* The cache folder: compiled programs, by key, beside the drivers' own caches. Each of the two gets
 * half of cache_size. All of it can be deleted while no daemon runs. */
#pragma once

#include "daemon/config.h"

#include <sys/uio.h>

/* Before any driver is loaded: points the drivers at the folder, and empties their part if it has
 * outgrown its share. */
void cache_prepare(const struct config *config);

/* The program stored under `key`, to be freed, or NULL. A damaged one gives a warning. */
struct iovec cache_load(const struct config *config, uint64_t key);

/* Stores it, and drops the least recently used programs that no longer fit. */
void cache_store(const struct config *config, uint64_t key, struct iovec binary);
