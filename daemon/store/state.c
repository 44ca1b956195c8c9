#include "daemon/store/state.h"

#include "daemon/log.h"
#include "proto/discovery.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define NAP_US 10000
#define MOST_NAPS 6000

void state_init(struct state *state, const char *path, const char *socket_path)
{
    *state = (struct state){path, socket_path, .arrays.fd = -1, .owner_fd = -1};
}

static int fail_taken(const struct state *state, struct gc_error *err)
{
    struct gc_owner owner;
    gc_error_set(err, GC_ERR_BUSY, "%s is another daemon's", state->path);
    if (gc_find_owner(state->path, &owner))
        gc_append(err->message, sizeof err->message, " (process %ld, on %s)", owner.pid,
                  owner.socket);
    gc_append(err->message, sizeof err->message, "; stop that, or give this one its own state_dir");
    return GC_ERR_BUSY;
}

int state_lock(struct state *state, struct gc_error *err)
{
    if (!*state->path)
        return gc_fail(err, GC_ERR_UNSUPPORTED, "the daemon has no state_dir");
    const struct path path = path_of("%s/" GC_ARRAYS_FOLDER, state->path);
    if (folder_open_or_make(NULL, path.text, &state->arrays, err) < 0)
        return err->code;
    if (flock(state->arrays.fd, LOCK_EX | LOCK_NB) == 0)
        return 0;
    const int cause = errno;
    folder_close(&state->arrays);
    return cause == EWOULDBLOCK
               ? fail_taken(state, err)
               : gc_fail(err, GC_ERR_INTERNAL, "cannot lock %s: %s", path.text, strerror(cause));
}

static bool owner_answers(const struct state *state)
{
    struct gc_owner owner;
    struct gc_error ignored;
    const int fd = gc_find_owner(state->path, &owner) ? gc_connect(owner.socket, &ignored) : -1;
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

int state_await_lock(struct state *state, struct gc_error *err)
{
    for (int naps = 0;; naps++, usleep(NAP_US)) {
        const int rc = state_lock(state, err);
        if (rc != GC_ERR_BUSY || naps == MOST_NAPS || owner_answers(state))
            return rc;
        if (naps == 10)
            log_info("waiting for the daemon that has %s to stop", state->path);
    }
}

bool state_is_locked(const struct state *state)
{
    return state->arrays.fd >= 0;
}

void state_announce(struct state *state)
{
    if (state->owner_fd >= 0 || !*state->socket_path)
        return;
    char here[PATH_MAX] = "";
    const bool is_relative = *state->socket_path != '/' && getcwd(here, sizeof here);
    const int fd = openat(state->arrays.fd, GC_OWNER_FILE,
                          O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    /* The lock comes last, so that no client reads half a line. Unlike flock's, this kind can be
     * tested without being taken. */
    if (fd >= 0 &&
        dprintf(fd, "%d %s%s%s\n", getpid(), here, is_relative ? "/" : "", state->socket_path) >
            0 &&
        fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0) {
        state->owner_fd = fd;
        return;
    }
    log_warning("cannot write %s/" GC_OWNER_FILE ", by which clients find this daemon: %s",
                state->arrays.path.text, strerror(errno));
    if (fd >= 0)
        close(fd);
}

void state_unlock(struct state *state)
{
    if (state->owner_fd >= 0)
        close(state->owner_fd);
    state->owner_fd = -1;
    folder_close(&state->arrays);
}
