/* One kept array's file. Anything may happen to it while it is open, so its bytes are only ever
 * copied out, and checked each time. Any thread but the loop's. */
#pragma once

#include "daemon/store/kept_format.h"

#define KEPT_SUFFIX ".npy"
#define KEPT_BLOCK_BYTES (64 * KIB)

/* It never changes once it is open. */
struct kept_file {
    struct gc_layout layout;
    bool shared;
    int format;
    struct disk_stamp stamp; /* as it was opened */
    char name[GC_NAME_SIZE + sizeof KEPT_SUFFIX];
    struct iovec mapping; /* which, as a descriptor would, outlasts the file's name */
    const char *data;     /* in the mapping, so only for disk_copy */
    uint64_t sums[];      /* the running checksum before each block of data, and after the last */
};

/* Checks the whole file. */
int kept_file_open(const struct folder *folder, const char *name, struct kept_file **out,
                   struct gc_error *err);

/* The same for bytes that the caller owns. The caller frees *out with free. */
int kept_file_parse(struct iovec bytes, struct kept_file **out, struct gc_error *err);

struct kept_contents {
    const struct gc_layout *layout;
    const void *data;
    bool shared;
};

/* Durable once it returns. *out is the new file, or NULL if that cannot be opened. */
int kept_file_write(const struct folder *folder, const char *name, struct kept_contents contents,
                    struct kept_file **out, struct gc_error *err);

/* Whether the folder's file of that name is this one, untouched, and rows can be added to it. */
bool kept_file_can_grow(const struct kept_file *file, const struct folder *folder,
                        const char *name);

/* As kept_file_write, for a longer array of which the file has the start. The contents' data is
 * from kept_file_last_block on. `old` stays good for its own rows. */
uint64_t kept_file_last_block(const struct kept_file *file);
int kept_file_grow(const struct kept_file *old, const struct folder *folder, const char *name,
                   struct kept_contents contents, struct kept_file **out, struct gc_error *err);

/* Copies whole blocks of the data, of which the array's last may be short. Fails if they have
 * changed since the file was opened. */
int kept_file_read(const struct kept_file *file, uint64_t offset, uint64_t size_bytes, void *to,
                   struct gc_error *err);

void kept_file_close(struct kept_file *file); /* accepts NULL */
