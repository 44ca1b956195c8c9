/* Files that the daemon writes for itself. Any thread but the loop's, since these wait. */
#pragma once

#include "proto/error.h"

#include <limits.h>
#include <stdbool.h>
#include <sys/uio.h>

/* A write that is cut short leaves a file whose name begins with this. */
#define DISK_UNFINISHED ".unfinished-"

struct path {
    char text[PATH_MAX];
};
struct path path_of(const char *format, ...) PRINTF_LIKE(1, 2);

/* Finds damage, not forgery. Pass one piece's result as the next one's seed. Kept arrays hold it,
 * so it must never change. */
uint64_t checksum(uint64_t seed, const void *data, size_t size_bytes);
uint64_t checksum_text(uint64_t seed, const char *text);

/* Makes it, and any parents, for this user alone. */
int disk_make_folder(const char *path, struct gc_error *err);

/* Replaces folder/name by rename, so that any failure leaves the old file whole. If `durable`, the
 * new one has reached the disk by the time this returns. */
int disk_replace(const char *folder, const char *name, const struct iovec *pieces, int count,
                 bool durable, struct gc_error *err);
int disk_remove(const char *folder, const char *name, struct gc_error *err); /* durable */

/* Maps a whole file for reading; munmap undoes it. A missing one is GC_ERR_NOT_FOUND. */
int disk_map(const char *path, struct iovec *out, struct gc_error *err);
