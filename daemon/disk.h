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

/* The same in steps: begin with the whole size, then add parts, all but the last of whole words. */
uint64_t checksum_begin(uint64_t seed, size_t size_bytes);
uint64_t checksum_add(uint64_t sum, const void *data, size_t size_bytes);

/* An open folder, which stays the same one if it is moved. */
struct folder {
    int fd;           /* or -1 */
    struct path path; /* as it was opened; for messages */
};

/* With a NULL parent, `name` is a path. A missing folder is GC_ERR_NOT_FOUND. */
int folder_open(const struct folder *parent, const char *name, struct folder *out,
                struct gc_error *err);
int folder_open_or_make(const struct folder *parent, const char *name, struct folder *out,
                        struct gc_error *err);
void folder_close(struct folder *folder); /* safe to call twice */

/* Makes it, and any parents, for this user alone. */
int disk_make_folder(const char *path, struct gc_error *err);

/* Replaces folder/name by rename, so that any failure leaves the old file whole. If `durable`, the
 * new one has reached the disk by the time this returns. */
int disk_replace(const char *folder, const char *name, const struct iovec *pieces, int count,
                 bool durable, struct gc_error *err);
int disk_replace_in(const struct folder *folder, const char *name, const struct iovec *pieces,
                    int count, bool durable, struct gc_error *err);
int disk_remove(const struct folder *folder, const char *name, struct gc_error *err); /* durable */

/* Adds to a file in place, durably. The new head goes last, and is at most a sector; so after any
 * failure the file has the old head, or else the new one and all of the tail. */
struct disk_growth {
    uint64_t offset; /* of the tail */
    struct iovec tail, old_head, new_head;
};
int disk_grow(const struct folder *folder, const char *name, struct disk_growth growth,
              struct gc_error *err);

/* Differs once a file has been written to or replaced. That of a missing file matches none, nor
 * does that of one with several names. */
struct disk_stamp {
    uint64_t device, inode, size_bytes, changed_ns;
};
struct disk_stamp disk_stamp_of(const struct folder *folder, const char *name);
bool disk_stamps_match(struct disk_stamp a, struct disk_stamp b);

/* Renames the file, if there is one, to the first free one of NAME.damaged, NAME.damaged.2, ... */
int disk_set_aside(const struct folder *folder, const char *name, struct gc_error *err);

/* Maps a whole file for reading; munmap undoes it. A missing one is GC_ERR_NOT_FOUND. */
int disk_map(const char *path, struct iovec *out, struct gc_error *err);
int disk_map_in(const struct folder *folder, const char *name, struct iovec *out,
                struct gc_error *err);

/* Copies from a mapping. Where the file has shrunk or the disk fails, memcpy would end the process
 * with SIGBUS, and this returns an error. */
int disk_copy(void *to, const void *mapped, size_t size_bytes, struct gc_error *err);
