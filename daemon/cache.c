#include "daemon/cache.h"

#include "daemon/disk.h"
#include "daemon/log.h"

#include <fcntl.h>
#include <fts.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define PROGRAM_NAME "%016" PRIx64 ".bin"

static int newest_first(const FTSENT **a, const FTSENT **b)
{
    const struct timespec x = (*a)->fts_statp->st_mtim, y = (*b)->fts_statp->st_mtim;
    return x.tv_sec != y.tv_sec ? (x.tv_sec < y.tv_sec) - (x.tv_sec > y.tv_sec)
                                : (x.tv_nsec < y.tv_nsec) - (x.tv_nsec > y.tv_nsec);
}

/* Removes what lies past `keep_bytes`, counting from the newest. Returns the size it found. */
static uint64_t prune(struct path folder, uint64_t keep_bytes)
{
    uint64_t bytes = 0;
    FTS *walk = fts_open((char *[]){folder.text, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, newest_first);
    for (const FTSENT *entry; walk && (entry = fts_read(walk));) {
        bytes += entry->fts_info == FTS_F ? (uint64_t)entry->fts_statp->st_size : 0;
        if (bytes > keep_bytes && entry->fts_level > 0 && entry->fts_info != FTS_D)
            remove(entry->fts_path);
    }
    if (walk)
        fts_close(walk);
    return bytes;
}

void cache_prepare(const struct config *config)
{
    struct gc_error err;
    const struct path drivers = path_of("%s/drivers", config->cache_dir);
    if (!config->cache_dir[0])
        return;
    if (disk_make_folder(drivers.text, &err) < 0) {
        log_warning("compiled programs will not be kept: %s", err.message);
        return;
    }
    /* PoCL crashes if its files go while it runs, so every daemon holds this lock for its life. */
    const int fd = open(drivers.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (flock(fd, LOCK_EX | LOCK_NB) == 0 && prune(drivers, UINT64_MAX) > config->cache_size / 2)
        prune(drivers, 0);
    flock(fd, LOCK_SH);
    setenv("POCL_CACHE_DIR", path_of("%s/pocl", drivers.text).text, 0);
    setenv("CUDA_CACHE_PATH", path_of("%s/nvidia", drivers.text).text, 0);
}

/* A file is the checksum of the binary, seeded with the key, and then the binary. A driver that is
 * handed a damaged one crashes. */
struct iovec cache_load(const struct config *config, uint64_t key)
{
    const struct path path = path_of("%s/programs/" PROGRAM_NAME, config->cache_dir, key);
    struct iovec file, binary = {0};
    struct gc_error err;
    if (disk_map(path.text, &file, &err) < 0) {
        if (err.code != GC_ERR_NOT_FOUND)
            log_warning("ignoring the damaged cache file %s: %s", path.text, err.message);
        return binary;
    }
    const uint64_t *sum = file.iov_base;
    if (file.iov_len < sizeof *sum || *sum != checksum(key, sum + 1, file.iov_len - sizeof *sum)) {
        log_warning("ignoring the damaged cache file %s: its checksum is wrong", path.text);
    } else if ((binary.iov_base = malloc(file.iov_len))) {
        binary.iov_len = file.iov_len - sizeof *sum;
        memcpy(binary.iov_base, sum + 1, binary.iov_len);
        utimensat(AT_FDCWD, path.text, NULL, 0);
    }
    munmap(file.iov_base, file.iov_len);
    return binary;
}

void cache_store(const struct config *config, uint64_t key, struct iovec binary)
{
    const struct path folder = path_of("%s/programs", config->cache_dir);
    uint64_t sum = checksum(key, binary.iov_base, binary.iov_len);
    struct gc_error err;
    if (disk_replace(folder.text, path_of(PROGRAM_NAME, key).text,
                     (struct iovec[]){{&sum, sizeof sum}, binary}, 2, false, &err) < 0)
        log_warning("%s", err.message);
    prune(folder, config->cache_size / 2);
}
