#include "proto/address.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int gc_own_socket_path(char path[PATH_MAX], struct gc_error *err)
{
    const char *runtime = getenv("XDG_RUNTIME_DIR");
    if (runtime && *runtime) {
        snprintf(path, PATH_MAX, "%s/gcompute.sock", runtime);
        return 0;
    }
    const char *temporary = getenv("TMPDIR");
    snprintf(path, PATH_MAX, "%s/gcompute-%u", temporary && *temporary ? temporary : "/tmp",
             geteuid());
    struct stat folder;
    if ((mkdir(path, 0700) < 0 && errno != EEXIST) || lstat(path, &folder) < 0)
        return gc_fail(err, GC_ERR_UNREACHABLE, "cannot create %s: %s", path, strerror(errno));
    if (!S_ISDIR(folder.st_mode) || folder.st_uid != geteuid() || (folder.st_mode & 077))
        return gc_fail(err, GC_ERR_DENIED,
                       "%s is not a folder private to you; remove it or set XDG_RUNTIME_DIR", path);
    gc_append(path, PATH_MAX, "/gcompute.sock");
    return 0;
}

int gc_socket_address(const char *path, struct sockaddr_un *address, struct gc_error *err)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    const size_t length = strlen(path);
    if (length == 0 || length >= sizeof address->sun_path)
        return gc_fail(err, GC_ERR_INVALID, "a socket's path takes 1 to %zu bytes, not %zu: %s",
                       sizeof address->sun_path - 1, length, path);
    memcpy(address->sun_path, path, length);
    return 0;
}
