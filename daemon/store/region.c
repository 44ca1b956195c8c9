#include "daemon/store/region.h"

#include "proto/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

/* The seal comes first: until it is known, the size may shrink, and touching what is gone is
 * SIGBUS. */
static int inspect(struct region *region, struct gc_error *err)
{
    const int seals = fcntl(region->fd, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK))
        return gc_fail(err, GC_ERR_INVALID,
                       "the descriptor must be a memfd made with MFD_ALLOW_SEALING and sealed with "
                       "F_SEAL_SHRINK");
    struct statfs system;
    struct stat file;
    if (fstatfs(region->fd, &system) < 0 || fstat(region->fd, &file) < 0)
        return gc_fail(err, GC_ERR_INVALID, "cannot examine the memfd: %s", strerror(errno));
    if (system.f_type != TMPFS_MAGIC)
        return gc_fail(err, GC_ERR_INVALID, "the memfd must be made without MFD_HUGETLB");
    if (file.st_size == 0)
        return gc_fail(err, GC_ERR_INVALID, "the memfd is empty; set its size before attaching it");
    region->size_bytes = (uint64_t)file.st_size;
    region->writable = !(seals & (F_SEAL_WRITE | F_SEAL_FUTURE_WRITE)) &&
                       (fcntl(region->fd, F_GETFL) & O_ACCMODE) == O_RDWR;
    return 0;
}

int region_on_device(int fd, struct device *device, uint64_t size_bytes, struct region **out,
                     struct gc_error *err)
{
    if (!(*out = malloc(sizeof **out))) {
        close(fd);
        return gc_fail_memory(err);
    }
    **out = (struct region){.refs = 1,
                            .fd = fd,
                            .device = device,
                            .size_bytes = size_bytes,
                            .writable = true,
                            .lock = PTHREAD_MUTEX_INITIALIZER};
    return 0;
}

int region_new(int fd, struct region **out, struct gc_error *err)
{
    if (region_on_device(fd, NULL, 0, out, err) < 0)
        return err->code;
    if (inspect(*out, err) < 0) {
        region_unref(MOVE(*out));
        return err->code;
    }
    return 0;
}

int region_of_size(uint64_t size_bytes, struct region **out, struct gc_error *err)
{
    const int fd = memfd_create("gcompute", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd >= 0 && ftruncate(fd, (off_t)size_bytes) == 0 &&
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0)
        return region_new(fd, out, err);
    gc_error_set(err, GC_ERR_TOO_LARGE, "cannot make a region of %s: %s",
                 gc_size_text(size_bytes).text, strerror(errno));
    if (fd >= 0)
        close(fd);
    return err->code;
}

static uint64_t piece_count(const struct region *region)
{
    return ceil_div(region->size_bytes, REGION_PIECE_BYTES);
}

static int map_memfd(struct region *region, struct gc_error *err)
{
    region->pieces = calloc(piece_count(region), sizeof *region->pieces);
    if (!region->pieces)
        return gc_fail_memory(err);
    /* Populated now, since faulting pages in one by one costs more than most kernels do. */
    void *base = mmap(NULL, region->size_bytes, PROT_READ | (region->writable ? PROT_WRITE : 0),
                      MAP_SHARED | MAP_POPULATE, region->fd, 0);
    if (base == MAP_FAILED)
        return gc_fail(err, GC_ERR_INVALID, "cannot map the memfd: %s", strerror(errno));
    region->base = base;
    return 0;
}

int region_map(struct region *region, struct gc_error *err)
{
    if ((region->device
             ? buffer_import(region->device, region->fd, region->size_bytes, &region->memory, err)
             : map_memfd(region, err)) < 0)
        return err->code;
    close(region->fd);
    region->fd = -1;
    return 0;
}

struct region *region_ref(struct region *region)
{
    region->refs++;
    return region;
}

void region_unref(void *data)
{
    struct region *region = data;
    if (!region || --region->refs)
        return;
    for (uint64_t i = 0; region->pieces && i < piece_count(region); i++)
        for (int device = 0; device < MAX_DEVICES; device++)
            pin_free(region->pieces[i][device].pin);
    buffer_unref(region->memory);
    if (region->base)
        munmap(region->base, region->size_bytes);
    if (region->fd >= 0)
        close(region->fd);
    free(region->pieces);
    free(region);
}

void region_pin(struct region *region, struct device *device, uint64_t offset)
{
    if (device->shares_host_memory || !region->writable)
        return;
    const uint64_t index = offset / REGION_PIECE_BYTES, start = index * REGION_PIECE_BYTES;
    struct piece *piece = &region->pieces[index][device->index];
    pthread_mutex_lock(&region->lock);
    if (!piece->tried)
        piece->pin = pin_new(device, region->base + start,
                             min_u64(REGION_PIECE_BYTES, region->size_bytes - start));
    piece->tried = true;
    pthread_mutex_unlock(&region->lock);
}
