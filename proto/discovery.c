#include "proto/discovery.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PATIENCE_NS UINT64_C(5000000000)
#define NAP_US 10000

bool gc_find_owner(const char *state_dir, struct gc_owner *out)
{
    char path[PATH_MAX] = "", line[PATH_MAX] = "", *rest;
    gc_append(path, sizeof path, "%s/" GC_ARRAYS_FOLDER "/" GC_OWNER_FILE, state_dir);
    const int fd = *state_dir ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return false;
    const bool is_locked = lockf(fd, F_TEST, 0) < 0 && (errno == EACCES || errno == EAGAIN);
    const ssize_t length = is_locked ? read(fd, line, sizeof line - 1) : 0;
    close(fd);
    if (length <= 0)
        return false;
    line[length - 1] = 0;
    *out = (struct gc_owner){strtol(line, &rest, 10)};
    gc_append(out->socket, sizeof out->socket, "%s", rest + (*rest == ' '));
    return out->socket[0] != 0;
}

int gc_connect(const char *path, struct gc_error *err)
{
    struct sockaddr_un address;
    if (gc_socket_address(path, &address, err) < 0)
        return err->code;
    const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return fd;
    const int cause = errno;
    if (fd >= 0)
        close(fd);
    if (cause == EACCES)
        return gc_fail(err, GC_ERR_DENIED, "permission denied on %s; ask to join its group", path);
    return gc_fail(err, GC_ERR_UNREACHABLE, "no daemon is listening on %s (%s)", path,
                   strerror(cause));
}

/* systemd leaves its socket while the service is down, and a daemon leaves its lock file. */
static bool has_had_daemon(const char *socket_path)
{
    char lock_path[PATH_MAX] = "";
    struct stat file;
    gc_append(lock_path, sizeof lock_path, "%s.lock", socket_path);
    return lstat(socket_path, &file) == 0 || lstat(lock_path, &file) == 0;
}

/* GC_ERR_BUSY is for a daemon that is there and does not answer. */
static int look(struct gc_error *err)
{
    const char *system = gc_system_socket_path();
    int fd = gc_connect(system, err);
    if (fd != GC_ERR_UNREACHABLE)
        return fd;
    if (has_had_daemon(system))
        return gc_fail(err, GC_ERR_BUSY,
                       "the system's daemon does not answer on %s; start it, or if it is gone for "
                       "good, remove that socket and its .lock file",
                       system);

    char own[PATH_MAX], state_dir[PATH_MAX];
    if (gc_own_socket_path(own, err) < 0)
        return err->code;
    if ((fd = gc_connect(own, err)) != GC_ERR_UNREACHABLE)
        return fd;

    struct gc_owner owner;
    gc_state_folder(state_dir);
    if (!gc_find_owner(state_dir, &owner))
        return err->code = GC_ERR_NOT_FOUND;
    if ((fd = gc_connect(owner.socket, err)) != GC_ERR_UNREACHABLE)
        return fd;
    return gc_fail(err, GC_ERR_BUSY,
                   "the daemon that has the arrays in %s does not answer on %s; wait for it to "
                   "stop, or end its process, %ld",
                   state_dir, owner.socket, owner.pid);
}

int gc_discover(struct gc_error *err)
{
    const uint64_t give_up_ns = now_ns() + PATIENCE_NS;
    int fd;
    while ((fd = look(err)) == GC_ERR_BUSY && now_ns() < give_up_ns)
        usleep(NAP_US);
    return fd == GC_ERR_BUSY ? err->code = GC_ERR_UNREACHABLE : fd;
}
