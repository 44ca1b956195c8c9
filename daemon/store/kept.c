#include "daemon/store/kept.h"

#include "daemon/log.h"
#include "proto/unpack.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

struct loader {
    struct store *store;
    struct names *names;
    const char *user; /* the name of the folder that is being read */
};

/* An array that has only this file. Takes the file, even if it fails. */
static struct array *array_of_file(struct store *store, struct kept_file *file)
{
    struct array *array = array_new(store, &file->layout, NULL);
    if (array)
        array_adopt_file(array, file);
    else
        kept_file_close(file);
    return array;
}

static int load_file(const struct loader *loader, const struct folder *folder, const char *name,
                     struct gc_error *err)
{
    char *end;
    const uint64_t id = strtoull(loader->user, &end, 10);
    const msgpack_object *stem = GC_TEXT_OBJECT(name, strlen(name) - strlen(KEPT_SUFFIX));
    struct named_array entry = {.keep = true};
    struct kept_file *file;
    if (*end || id > UINT32_MAX)
        return gc_fail(err, GC_ERR_INVALID, "its folder is not named for a user's id");
    if (!(entry.owner = users_get(&loader->names->users, (uid_t)id)))
        return gc_fail_memory(err);
    if (gc_name_decode(stem, entry.name, err) < 0 || kept_file_open(folder, name, &file, err) < 0)
        return err->code;
    entry.shared = file->shared;
    if (!(entry.array = array_of_file(loader->store, file)))
        return gc_fail_memory(err);
    if (entry.owner->array_bytes == 0)
        user_look_up(entry.owner->id, entry.owner->login);
    const int rc = names_bind(loader->names, &entry, 1, err);
    array_unref(entry.array);
    return rc;
}

typedef void visitor(struct loader *loader, const struct folder *folder, const char *name);

/* Visits what a folder holds of one type, such as S_IFREG. */
static void visit_all(struct loader *loader, const struct folder *folder, mode_t type,
                      visitor *visit)
{
    struct dirent **found;
    const int count = scandirat(folder->fd, ".", &found, NULL, NULL);
    if (count < 0) {
        log_error("cannot read %s: %s", folder->path.text, strerror(errno));
        return;
    }
    for (int i = 0; i < count; i++) {
        const char *name = found[i]->d_name;
        struct stat file;
        if (fstatat(folder->fd, name, &file, 0) < 0)
            log_error("cannot read %s/%s: %s", folder->path.text, name, strerror(errno));
        else if ((file.st_mode & S_IFMT) == type && strcmp(name, ".") != 0 &&
                 strcmp(name, "..") != 0)
            visit(loader, folder, name);
        free(found[i]);
    }
    free(found);
}

static void on_file(struct loader *loader, const struct folder *folder, const char *name)
{
    const char *suffix = strrchr(name, '.');
    struct gc_error err;
    if (strncmp(name, DISK_UNFINISHED, strlen(DISK_UNFINISHED)) == 0)
        unlinkat(folder->fd, name, 0);
    else if (suffix && strcmp(suffix, KEPT_SUFFIX) == 0 &&
             load_file(loader, folder, name, &err) < 0)
        log_error("leaving %s/%s alone: %s", folder->path.text, name, err.message);
}

static void on_user(struct loader *loader, const struct folder *arrays, const char *name)
{
    struct folder folder;
    struct gc_error err;
    loader->user = name;
    if (folder_open(arrays, name, &folder, &err) < 0)
        log_error("%s", err.message);
    else
        visit_all(loader, &folder, S_IFREG, on_file);
    folder_close(&folder);
}

void kept_load(const struct folder *arrays, struct store *store, struct names *names)
{
    visit_all(&(struct loader){store, names}, arrays, S_IFDIR, on_user);
}

/* With its file to fall back on, an array can leave its device at no cost. One that has something
 * else gives way to a new array, so that a kept name never depends on another's file. */
static void fall_back_on(struct named_array *entry, struct kept_file *file)
{
    if (array_adopt_file(entry->array, file))
        return;
    struct array *equal = array_of_file(entry->array->store, file);
    if (equal) {
        array_unref(entry->array);
        entry->array = equal;
    }
}

static int write_file(const struct folder *folder, struct named_array *entry,
                      struct kept_change change, struct gc_error *err)
{
    const struct path name = path_of("%s" KEPT_SUFFIX, entry->name);
    const struct kept_file *old = change.extends ? array_file(change.extends) : NULL;
    const bool grows = old && kept_file_can_grow(old, folder, name.text);
    AUTO_FREE void *fetched = NULL;
    const struct kept_contents contents = {
        &entry->array->layout,
        array_bytes(entry->array, grows ? kept_file_last_block(old) : 0, &fetched, err),
        entry->shared};
    struct kept_file *file;
    if (!contents.data || (!change.replaces && disk_set_aside(folder, name.text, err) < 0) ||
        (grows ? kept_file_grow(old, folder, name.text, contents, &file, err)
               : kept_file_write(folder, name.text, contents, &file, err)) < 0)
        return err->code;
    if (file)
        fall_back_on(entry, file);
    return 0;
}

int kept_write(const struct folder *arrays, struct named_array *entry, struct kept_change change,
               struct gc_error *err)
{
    struct stat found;
    if (fstat(arrays->fd, &found) == 0 && found.st_nlink == 0)
        return gc_fail(err, GC_ERR_UNSUPPORTED,
                       "arrays cannot be kept: %s has been deleted; restart the daemon",
                       arrays->path.text);
    struct folder folder;
    if (folder_open_or_make(arrays, path_of("%u", entry->owner->id).text, &folder, err) < 0)
        return err->code;
    const int rc = write_file(&folder, entry, change, err);
    folder_close(&folder);
    return rc;
}

int kept_remove(const struct folder *arrays, const struct named_array *entry, struct gc_error *err)
{
    struct folder folder;
    int rc = folder_open(arrays, path_of("%u", entry->owner->id).text, &folder, err);
    if (rc == GC_ERR_NOT_FOUND)
        return err->code = 0;
    if (rc == 0)
        rc = disk_remove(&folder, path_of("%s" KEPT_SUFFIX, entry->name).text, err);
    folder_close(&folder);
    return rc;
}
