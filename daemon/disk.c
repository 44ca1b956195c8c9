#include "daemon/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct path path_of(const char *format, ...)
{
    struct path path;
    va_list args;
    va_start(args, format);
    vsnprintf(path.text, sizeof path.text, format, args);
    va_end(args);
    return path;
}

uint64_t checksum(uint64_t seed, const void *data, size_t size_bytes)
{
    /* Each round can be undone, so damage to any one word always shows. */
    uint64_t sum = seed + size_bytes;
    for (size_t at = 0; at < size_bytes; at += sizeof sum) {
        uint64_t word = 0;
        if (size_bytes - at >= sizeof word)
            memcpy(&word, (const char *)data + at, sizeof word);
        else
            memcpy(&word, (const char *)data + at, size_bytes - at);
        sum = (sum ^ word) * UINT64_C(0x9e3779b97f4a7c15);
        sum ^= sum >> 32;
    }
    return sum;
}

uint64_t checksum_text(uint64_t seed, const char *text)
{
    return checksum(seed, text, strlen(text) + 1);
}

static int fail_errno(const char *doing, const char *path, struct gc_error *err)
{
    const bool full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
    return gc_fail(err, full ? GC_ERR_TOO_LARGE : GC_ERR_INTERNAL, "cannot %s %s: %s", doing, path,
                   strerror(errno));
}

static int sync_folder(const char *path, struct gc_error *err)
{
    const int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    const int rc = fd < 0 || fsync(fd) < 0 ? fail_errno("sync", path, err) : 0;
    if (fd >= 0)
        close(fd);
    return rc;
}

int disk_make_folder(const char *path, struct gc_error *err)
{
    if (access(path, F_OK) == 0)
        return 0;
    struct path copy = path_of("%s", path);
    const char *parent = dirname(copy.text);
    if (errno == ENOENT && strcmp(parent, path) != 0 && disk_make_folder(parent, err) < 0)
        return err->code;
    if (mkdir(path, 0700) < 0 && errno != EEXIST)
        return fail_errno("create", path, err);
    return sync_folder(parent, err);
}

int disk_replace(const char *folder, const char *name, const struct iovec *pieces, int count,
                 bool durable, struct gc_error *err)
{
    if (disk_make_folder(folder, err) < 0)
        return err->code;
    const struct path target = path_of("%s/%s", folder, name);
    struct path temporary = path_of("%s/" DISK_UNFINISHED "XXXXXX", folder);
    const int fd = mkostemp(temporary.text, O_CLOEXEC);
    if (fd < 0)
        return fail_errno("write", target.text, err);
    ssize_t written = 0;
    for (const struct iovec *piece = pieces; piece < pieces + count; piece++)
        for (size_t at = 0; at < piece->iov_len && written >= 0; at += (size_t)written)
            written = write(fd, (const char *)piece->iov_base + at, piece->iov_len - at);
    int rc = 0;
    if (written < 0 || (durable && fsync(fd) < 0) || rename(temporary.text, target.text) < 0) {
        rc = fail_errno("write", target.text, err);
        unlink(temporary.text);
    }
    close(fd);
    return rc == 0 && durable ? sync_folder(folder, err) : rc;
}

int disk_remove(const char *folder, const char *name, struct gc_error *err)
{
    const struct path path = path_of("%s/%s", folder, name);
    if (unlink(path.text) < 0)
        return errno == ENOENT ? 0 : fail_errno("remove", path.text, err);
    return sync_folder(folder, err);
}

int disk_map(const char *path, struct iovec *out, struct gc_error *err)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return gc_fail(err, errno == ENOENT ? GC_ERR_NOT_FOUND : GC_ERR_INTERNAL, "%s",
                       strerror(errno));
    struct stat file = {0};
    void *base = fstat(fd, &file) == 0 && file.st_size > 0
                     ? mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_PRIVATE, fd, 0)
                     : MAP_FAILED;
    if (base == MAP_FAILED)
        gc_error_set(err, GC_ERR_INTERNAL, "%s", file.st_size ? strerror(errno) : "it is empty");
    else
        *out = (struct iovec){base, (size_t)file.st_size};
    close(fd);
    return base == MAP_FAILED ? GC_ERR_INTERNAL : 0;
}
