#include "proto/address.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define OWN_SOCKET "/gcompute.sock"

const char *gc_system_socket_path(void)
{
    const char *path = getenv("GCOMPUTE_SYSTEM_SOCKET");
    return path && *path ? path : "/run/gcompute/gcompute.sock";
}

/* Returns whether the session provides it. */
static bool find_own_folder(char path[PATH_MAX])
{
    const char *runtime = getenv("XDG_RUNTIME_DIR"), *temporary = getenv("TMPDIR");
    if (runtime && *runtime) {
        snprintf(path, PATH_MAX, "%s", runtime);
        return true;
    }
    snprintf(path, PATH_MAX, "%s/gcompute-%u", temporary && *temporary ? temporary : "/tmp",
             geteuid());
    return false;
}

static int make_private_folder(const char *path, struct gc_error *err)
{
    struct stat folder;
    if ((mkdir(path, 0700) < 0 && errno != EEXIST) || lstat(path, &folder) < 0)
        return gc_fail(err, GC_ERR_UNREACHABLE, "cannot create %s: %s", path, strerror(errno));
    if (!S_ISDIR(folder.st_mode) || folder.st_uid != geteuid() || (folder.st_mode & 077))
        return gc_fail(err, GC_ERR_DENIED,
                       "%s is not a folder private to you; remove it or set XDG_RUNTIME_DIR", path);
    return 0;
}

int gc_own_socket_path(char path[PATH_MAX], struct gc_error *err)
{
    if (!find_own_folder(path) && make_private_folder(path, err) < 0)
        return err->code;
    gc_append(path, PATH_MAX, OWN_SOCKET);
    return 0;
}

bool gc_is_default_socket(const char *path)
{
    char own[PATH_MAX];
    find_own_folder(own);
    gc_append(own, sizeof own, OWN_SOCKET);
    return strcmp(path, own) == 0 || strcmp(path, gc_system_socket_path()) == 0;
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

static void find_folder(char folder[PATH_MAX], const char *of_service, const char *of_user,
                        const char *in_home)
{
    const char *service = getenv(of_service), *user = getenv(of_user), *home = getenv("HOME");
    folder[0] = 0;
    if (service && *service == '/')
        gc_append(folder, PATH_MAX / 2, "%.*s", (int)strcspn(service, ":"), service);
    else if (user && *user == '/')
        gc_append(folder, PATH_MAX / 2, "%s/gcompute", user);
    else if (home && *home == '/')
        gc_append(folder, PATH_MAX / 2, "%s/%s/gcompute", home, in_home);
}

void gc_state_folder(char path[PATH_MAX])
{
    find_folder(path, "STATE_DIRECTORY", "XDG_STATE_HOME", ".local/state");
}

void gc_cache_folder(char path[PATH_MAX])
{
    find_folder(path, "CACHE_DIRECTORY", "XDG_CACHE_HOME", ".cache");
}
