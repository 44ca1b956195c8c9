#include "daemon/store/kept.h"

#include "daemon/log.h"
#include "proto/frame.h"
#include "proto/npy.h"
#include "proto/unpack.h"

#include <fcntl.h>
#include <fts.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#define FORMAT 1
#define SUFFIX ".npy"

enum { HEADER, DATA, DESCRIPTION, ENDING, PART_COUNT };

static uint64_t checksum_of(const struct iovec parts[PART_COUNT])
{
    uint64_t sum = 0;
    for (int i = 0; i < ENDING; i++)
        sum = checksum(sum, parts[i].iov_base, parts[i].iov_len);
    return sum;
}

static int decode_description(const msgpack_object *map, struct kept_file *out,
                              struct gc_error *err)
{
    const msgpack_object *format = gc_member(map, "format"), *shared = gc_member(map, "shared");
    int64_t version;
    if (!format || !shared || gc_expect_int(format, 1, INT64_MAX, &version, err) < 0)
        return gc_fail(err, GC_ERR_INVALID, "its description is damaged");
    if (version != FORMAT)
        return gc_fail(err, GC_ERR_UNSUPPORTED, "it is of format %" PRId64 ", from a later release",
                       version);
    return gc_expect_bool(shared, &out->shared, err) < 0 ? err->code
                                                         : gc_layout_decode(map, &out->layout, err);
}

static int parse_description(struct iovec bytes, struct kept_file *out, struct gc_error *err)
{
    msgpack_unpacked unpacked;
    msgpack_unpacked_init(&unpacked);
    const bool whole = gc_frame_scan(&(struct gc_frame){0}, bytes.iov_base, bytes.iov_len,
                                     GC_MAX_REQUEST_OBJECTS, err) == 1 &&
                       msgpack_unpack_next(&unpacked, bytes.iov_base, bytes.iov_len, NULL) ==
                           MSGPACK_UNPACK_SUCCESS;
    const int rc = decode_description(whole ? &unpacked.data : &(msgpack_object){0}, out, err);
    msgpack_unpacked_destroy(&unpacked);
    return rc;
}

int kept_parse(struct iovec file, struct kept_file *out, struct gc_error *err)
{
    struct gc_kept_ending ending = {0};
    char *bytes = file.iov_base;
    size_t left = file.iov_len;
    if (left >= sizeof ending)
        memcpy(&ending, bytes + (left -= sizeof ending), sizeof ending);
    if (memcmp(ending.magic, GC_KEPT_MAGIC, sizeof ending.magic) != 0 ||
        ending.description_bytes > left)
        return gc_fail(err, GC_ERR_INVALID, "it is cut short, or was not written by gcomputed");
    left -= ending.description_bytes;
    struct iovec parts[PART_COUNT] = {[DESCRIPTION] = {bytes + left, ending.description_bytes}};
    if (parse_description(parts[DESCRIPTION], out, err) < 0)
        return err->code;
    const uint64_t size_bytes = min_u64(gc_layout_bytes(&out->layout), left);
    parts[HEADER] = (struct iovec){bytes, left - size_bytes};
    parts[DATA] = (struct iovec){bytes + left - size_bytes, size_bytes};
    if (size_bytes == left || checksum_of(parts) != ending.checksum)
        return gc_fail(err, GC_ERR_INVALID, "its checksum is wrong");
    out->data = parts[DATA].iov_base;
    return 0;
}

static int load(const FTSENT *found, struct store *store, struct names *names, struct gc_error *err)
{
    char *end;
    const uint64_t id = strtoull(found->fts_parent->fts_name, &end, 10);
    const msgpack_object *stem =
        GC_TEXT_OBJECT(found->fts_name, found->fts_namelen - strlen(SUFFIX));
    struct named_array entry = {.keep = true};
    struct iovec file;
    if (*end || id > UINT32_MAX)
        return gc_fail(err, GC_ERR_INVALID, "its folder is not named for a user's id");
    if (gc_name_decode(stem, entry.name, err) < 0 || disk_map(found->fts_path, &file, err) < 0)
        return err->code;
    struct kept_file parsed;
    int rc = kept_parse(file, &parsed, err);
    if (rc == 0 && (!(entry.owner = users_get(&names->users, (uid_t)id)) ||
                    !(entry.array = array_new(store, &parsed.layout, NULL))))
        rc = gc_fail_memory(err);
    if (rc < 0) {
        munmap(file.iov_base, file.iov_len);
        return rc;
    }
    if (entry.owner->array_bytes == 0)
        user_look_up(entry.owner->id, entry.owner->login);
    array_adopt_file(entry.array, file, parsed.data);
    entry.shared = parsed.shared;
    rc = names_bind(names, &entry, 1, err);
    array_unref(entry.array);
    return rc;
}

static void load_all(struct kept *kept, struct store *store, struct names *names)
{
    FTS *walk = fts_open((char *[]){kept->folder.text, NULL}, FTS_LOGICAL, NULL);
    for (const FTSENT *found; walk && (found = fts_read(walk));) {
        const char *suffix = strrchr(found->fts_name, '.');
        struct gc_error err;
        if (found->fts_info == FTS_DNR || found->fts_info == FTS_ERR)
            log_error("cannot read %s: %s", found->fts_path, strerror(found->fts_errno));
        if (found->fts_level != 2 || found->fts_info != FTS_F)
            continue;
        if (strncmp(found->fts_name, DISK_UNFINISHED, strlen(DISK_UNFINISHED)) == 0)
            unlink(found->fts_path);
        else if (suffix && strcmp(suffix, SUFFIX) == 0 && load(found, store, names, &err) < 0)
            log_error("leaving %s alone: %s", found->fts_path, err.message);
    }
    if (walk)
        fts_close(walk);
    else
        log_error("cannot read %s", kept->folder.text);
}

void kept_open(struct kept *kept, const char *state_dir, struct store *store, struct names *names)
{
    *kept = (struct kept){path_of("%s/arrays", state_dir), -1};
    struct gc_error *obstacle = &kept->obstacle;
    if (!*state_dir)
        gc_error_set(obstacle, GC_ERR_UNSUPPORTED, "the daemon has no state_dir");
    else if (disk_make_folder(kept->folder.text, obstacle) < 0)
        obstacle->code = GC_ERR_UNSUPPORTED;
    else if ((kept->lock_fd = open(kept->folder.text, O_RDONLY | O_CLOEXEC)) < 0 ||
             flock(kept->lock_fd, LOCK_EX | LOCK_NB) < 0)
        gc_error_set(obstacle, GC_ERR_UNSUPPORTED,
                     "%s is unreadable, or another daemon's; give this one its own state_dir",
                     kept->folder.text);
    if (obstacle->code)
        log_warning("arrays cannot be kept: %s", obstacle->message);
    else
        load_all(kept, store, names);
}

void kept_close(struct kept *kept)
{
    if (kept->lock_fd >= 0)
        close(kept->lock_fd);
}

static struct path folder_of(const struct kept *kept, const struct named_array *entry)
{
    return path_of("%s/%u", kept->folder.text, entry->owner->id);
}

int kept_write(const struct kept *kept, const struct named_array *entry, bool replaces,
               struct gc_error *err)
{
    const struct gc_layout *layout = &entry->array->layout;
    AUTO_FREE void *fetched = NULL;
    const void *data = array_bytes(entry->array, &fetched, err);
    if (!data)
        return err->code;
    struct gc_pack description = {0};
    gc_pack_map(&description, NULL);
    gc_pack_uint(&description, "format", FORMAT);
    gc_layout_pack(&description, layout);
    gc_pack_bool(&description, "shared", entry->shared);
    gc_pack_end(&description);

    struct gc_npy_header header = gc_npy_header(layout);
    struct gc_kept_ending ending = {description.bytes.size};
    const struct iovec parts[] = {{header.bytes, header.size},
                                  {(void *)data, gc_layout_bytes(layout)},
                                  {description.bytes.data, description.bytes.size},
                                  {&ending, sizeof ending}};
    memcpy(ending.magic, GC_KEPT_MAGIC, sizeof ending.magic);
    ending.checksum = checksum_of(parts);

    const struct path folder = folder_of(kept, entry), name = path_of("%s" SUFFIX, entry->name);
    const struct path path = path_of("%s/%s", folder.text, name.text);
    if (!replaces && rename(path.text, path_of("%s.damaged", path.text).text) == 0)
        log_warning("%s is now %s.damaged, to make way for a new array", path.text, name.text);
    const int rc = description.failed
                       ? gc_fail_memory(err)
                       : disk_replace(folder.text, name.text, parts, PART_COUNT, true, err);
    gc_pack_fini(&description);

    /* With the file to fall back on, the array can leave its device at no cost. */
    struct iovec file;
    struct gc_error ignored;
    if (rc == 0 && disk_map(path.text, &file, &ignored) == 0)
        array_adopt_file(entry->array, file, (char *)file.iov_base + header.size);
    return rc;
}

int kept_remove(const struct kept *kept, const struct named_array *entry, struct gc_error *err)
{
    return disk_remove(folder_of(kept, entry).text, path_of("%s" SUFFIX, entry->name).text, err);
}
