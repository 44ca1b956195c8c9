#include "daemon/disk.h"

#include "daemon/log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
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

uint64_t checksum_begin(uint64_t seed, size_t size_bytes)
{
    return seed + size_bytes;
}

uint64_t checksum_add(uint64_t sum, const void *data, size_t size_bytes)
{
    /* Each round can be undone, so damage to any one word always shows. */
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

uint64_t checksum(uint64_t seed, const void *data, size_t size_bytes)
{
    return checksum_add(checksum_begin(seed, size_bytes), data, size_bytes);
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

static struct path path_in(const struct folder *folder, const char *name)
{
    return folder ? path_of("%s/%s", folder->path.text, name) : path_of("%s", name);
}

static int fd_of(const struct folder *folder)
{
    return folder ? folder->fd : AT_FDCWD;
}

int folder_open(const struct folder *parent, const char *name, struct folder *out,
                struct gc_error *err)
{
    out->path = path_in(parent, name);
    out->fd = openat(fd_of(parent), name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (out->fd >= 0)
        return 0;
    const int code = errno == ENOENT ? GC_ERR_NOT_FOUND : GC_ERR_INTERNAL;
    return gc_fail(err, code, "cannot open %s: %s", out->path.text, strerror(errno));
}

void folder_close(struct folder *folder)
{
    if (folder->fd >= 0)
        close(folder->fd);
    folder->fd = -1;
}

static int sync_folder(const struct folder *folder, struct gc_error *err)
{
    return fsync(folder->fd) < 0 ? fail_errno("sync", folder->path.text, err) : 0;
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
    struct folder opened;
    const int rc =
        folder_open(NULL, parent, &opened, err) < 0 ? err->code : sync_folder(&opened, err);
    folder_close(&opened);
    return rc;
}

static int make_in(const struct folder *parent, const char *name, struct gc_error *err)
{
    if (mkdirat(parent->fd, name, 0700) == 0)
        return sync_folder(parent, err);
    return errno == EEXIST ? 0 : fail_errno("create", path_in(parent, name).text, err);
}

int folder_open_or_make(const struct folder *parent, const char *name, struct folder *out,
                        struct gc_error *err)
{
    out->fd = -1;
    const int rc = parent ? make_in(parent, name, err) : disk_make_folder(name, err);
    return rc < 0 ? rc : folder_open(parent, name, out, err);
}

/* As mkostemp, which takes no folder. */
static int create_unfinished(const struct folder *folder, struct path *name)
{
    for (uint64_t number = now_ns();; number++) {
        *name = path_of(DISK_UNFINISHED "%" PRIx64, number);
        const int fd =
            openat(folder->fd, name->text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (fd >= 0 || errno != EEXIST)
            return fd;
    }
}

static bool write_at(int fd, struct iovec piece, uint64_t offset)
{
    ssize_t written = 0;
    for (size_t at = 0; at < piece.iov_len && written >= 0; at += (size_t)written)
        written =
            pwrite(fd, (const char *)piece.iov_base + at, piece.iov_len - at, (off_t)(offset + at));
    return written >= 0;
}

int disk_replace_in(const struct folder *folder, const char *name, const struct iovec *pieces,
                    int count, bool durable, struct gc_error *err)
{
    const struct path target = path_in(folder, name);
    struct path temporary;
    const int fd = create_unfinished(folder, &temporary);
    if (fd < 0)
        return fail_errno("write", target.text, err);
    bool is_written = true;
    for (uint64_t i = 0, at = 0; i < (uint64_t)count && is_written; at += pieces[i++].iov_len)
        is_written = write_at(fd, pieces[i], at);
    int rc = 0;
    if (!is_written || (durable && fsync(fd) < 0) ||
        renameat(folder->fd, temporary.text, folder->fd, name) < 0) {
        rc = fail_errno("write", target.text, err);
        unlinkat(folder->fd, temporary.text, 0);
    }
    close(fd);
    return rc == 0 && durable ? sync_folder(folder, err) : rc;
}

int disk_replace(const char *folder, const char *name, const struct iovec *pieces, int count,
                 bool durable, struct gc_error *err)
{
    struct folder opened;
    if (folder_open_or_make(NULL, folder, &opened, err) < 0)
        return err->code;
    const int rc = disk_replace_in(&opened, name, pieces, count, durable, err);
    folder_close(&opened);
    return rc;
}

int disk_remove(const struct folder *folder, const char *name, struct gc_error *err)
{
    const struct path path = path_in(folder, name);
    if (unlinkat(folder->fd, name, 0) < 0)
        return errno == ENOENT ? 0 : fail_errno("remove", path.text, err);
    return sync_folder(folder, err);
}

int disk_grow(const struct folder *folder, const char *name, struct disk_growth growth,
              struct gc_error *err)
{
    const struct path path = path_in(folder, name);
    const int fd = openat(folder->fd, name, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno("write", path.text, err);
    int rc = 0;
    if (!write_at(fd, growth.tail, growth.offset) ||
        ftruncate(fd, (off_t)(growth.offset + growth.tail.iov_len)) < 0 || fdatasync(fd) < 0 ||
        !write_at(fd, growth.new_head, 0) || fdatasync(fd) < 0) {
        rc = fail_errno("write", path.text, err);
        if (!write_at(fd, growth.old_head, 0) || fdatasync(fd) < 0 ||
            ftruncate(fd, (off_t)growth.offset) < 0)
            log_warning("%s may keep rows that were refused: %s", path.text, strerror(errno));
    }
    close(fd);
    return rc;
}

struct disk_stamp disk_stamp_of(const struct folder *folder, const char *name)
{
    struct stat file;
    if (fstatat(folder->fd, name, &file, 0) < 0)
        return (struct disk_stamp){0};
    /* Another link, as a backup makes, must not change with this one. */
    return (struct disk_stamp){file.st_dev, file.st_nlink == 1 ? file.st_ino : 0,
                               (uint64_t)file.st_size,
                               file.st_ctim.tv_sec * UINT64_C(1000000000) + file.st_ctim.tv_nsec};
}

bool disk_stamps_match(struct disk_stamp a, struct disk_stamp b)
{
    return a.inode && memcmp(&a, &b, sizeof a) == 0;
}

int disk_set_aside(const struct folder *folder, const char *name, struct gc_error *err)
{
    const struct path path = path_in(folder, name);
    struct path aside = path_of("%s.damaged", name);
    struct stat taken;
    for (int n = 2; fstatat(folder->fd, aside.text, &taken, AT_SYMLINK_NOFOLLOW) == 0; n++)
        aside = path_of("%s.damaged.%d", name, n);
    if (renameat(folder->fd, name, folder->fd, aside.text) < 0)
        return errno == ENOENT ? 0 : fail_errno("rename", path.text, err);
    log_warning("%s is now %s, to make way for a new file", path.text, aside.text);
    return 0;
}

int disk_map_in(const struct folder *folder, const char *name, struct iovec *out,
                struct gc_error *err)
{
    const int fd = openat(fd_of(folder), name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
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

int disk_map(const char *path, struct iovec *out, struct gc_error *err)
{
    return disk_map_in(NULL, path, out, err);
}

/* Through a pipe, since the kernel turns a fault of its own into EFAULT. process_vm_readv would do
 * as well, but containers forbid it; and drivers replace a handler for SIGBUS. */
int disk_copy(void *to, const void *mapped, size_t size_bytes, struct gc_error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return gc_fail(err, GC_ERR_INTERNAL, "%s", strerror(errno));
    int rc = 0;
    for (size_t at = 0; at < size_bytes && rc == 0;) {
        const ssize_t size = write(ends[1], (const char *)mapped + at, size_bytes - at);
        if (size > 0 && read(ends[0], (char *)to + at, (size_t)size) == size)
            at += (size_t)size;
        else
            rc = gc_fail(err, GC_ERR_INTERNAL, "%s",
                         errno == EFAULT ? "it has been cut short, or its disk has failed"
                                         : strerror(errno));
    }
    close(ends[0]);
    close(ends[1]);
    return rc;
}
