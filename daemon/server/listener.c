#include "daemon/server/listener.h"

#include "daemon/log.h"
#include "daemon/service.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define NAP_US 10000
#define MOST_NAPS 6000

static int new_socket(void)
{
    return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static bool is_stale(const struct sockaddr_un *address)
{
    const int fd = new_socket();
    const bool refused =
        connect(fd, (const struct sockaddr *)address, sizeof *address) < 0 && errno == ECONNREFUSED;
    close(fd);
    return refused;
}

static int claim_path(struct listener *listener, const struct sockaddr_un *address,
                      struct gc_error *err)
{
    const char *path = address->sun_path;
    char lock_path[PATH_MAX];
    snprintf(lock_path, sizeof lock_path, "%s.lock", path);
    listener->lock_fd = open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (listener->lock_fd < 0)
        return gc_fail(err, GC_ERR_INVALID, "cannot create %s: %s", lock_path, strerror(errno));
    /* A holder of the lock that has no socket is about to listen, or is finishing its jobs. */
    for (int naps = 0; flock(listener->lock_fd, LOCK_EX | LOCK_NB) < 0; naps++, usleep(NAP_US)) {
        if (access(path, F_OK) == 0 || naps == MOST_NAPS)
            return gc_fail(err, GC_ERR_BUSY, "another daemon is listening on %s", path);
        if (naps == 10)
            log_info("waiting for the daemon that is stopping");
    }

    struct stat file;
    if (lstat(path, &file) < 0)
        return 0;
    if (!S_ISSOCK(file.st_mode))
        return gc_fail(err, GC_ERR_INVALID, "%s exists and is not a socket", path);
    if (!is_stale(address))
        return gc_fail(err, GC_ERR_BUSY, "another program is listening on %s", path);
    unlink(path);
    return 0;
}

int listener_claim(struct listener *listener, const struct config *config, struct gc_error *err)
{
    *listener = (struct listener){.fd = service_socket(), .lock_fd = -1};
    struct sockaddr_un *address = &listener->address;
    if (listener->fd < 0)
        return gc_socket_address(config->socket, address, err) < 0
                   ? err->code
                   : claim_path(listener, address, err);
    /* It arrives blocking, which libuv changes when it first polls it. */
    getsockname(listener->fd, (struct sockaddr *)address, &(socklen_t){sizeof *address - 1});
    return 0;
}

int listener_open(struct listener *listener, const struct config *config, struct gc_error *err)
{
    if (listener->fd >= 0)
        return 0;
    const char *path = listener->address.sun_path, *group_name = config->socket_group;
    const struct group *group = *group_name ? getgrnam(group_name) : NULL;
    if (*group_name && !group)
        return gc_fail(err, GC_ERR_INVALID, "socket_group: there is no group '%s'", group_name);
    listener->fd = new_socket();
    listener->is_bound =
        listener->fd >= 0 && bind(listener->fd, (const struct sockaddr *)&listener->address,
                                  sizeof listener->address) == 0;
    /* Nobody can connect before listen, so the mode is never too open. */
    if (listener->is_bound && (!group || chown(path, (uid_t)-1, group->gr_gid) == 0) &&
        chmod(path, group ? 0660 : 0600) == 0 && listen(listener->fd, SOMAXCONN) == 0)
        return 0;
    return gc_fail(err, GC_ERR_INVALID, "cannot listen on %s: %s", path, strerror(errno));
}

void listener_stop(struct listener *listener)
{
    if (listener->is_bound)
        unlink(listener->address.sun_path);
    if (listener->fd >= 0)
        close(listener->fd);
    listener->fd = -1;
    listener->is_bound = false;
}

void listener_close(struct listener *listener)
{
    listener_stop(listener);
    if (listener->lock_fd >= 0)
        close(listener->lock_fd);
    listener->lock_fd = -1;
}
