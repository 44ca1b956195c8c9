#include "client/gcctl/autostart.h"

#include "proto/discovery.h"

#include <fcntl.h>
#include <libgen.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define IDLE_EXIT_S "600"
#define START_TIMEOUT_NS UINT64_C(10000000000)
#define RIVAL_TIMEOUT_NS 200000000

/* The daemon beside this program, or else the one on PATH. */
static void find_daemon(char program[PATH_MAX])
{
    char self[PATH_MAX] = "";
    program[0] = 0;
    if (readlink("/proc/self/exe", self, sizeof self - 1) > 0)
        gc_append(program, PATH_MAX, "%s/gcomputed", dirname(self));
    if (access(program, X_OK) != 0)
        snprintf(program, PATH_MAX, "gcomputed");
}

static int spawn(char *socket_path, const char *log_path, pid_t *pid, struct gc_error *err)
{
    char program[PATH_MAX];
    find_daemon(program);
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log_path, O_WRONLY | O_CREAT | O_APPEND,
                                     0600);
    posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
    posix_spawn_file_actions_addchdir_np(&files, "/");
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    char *argv[] = {program, "--socket", socket_path, "--idle-exit-s", IDLE_EXIT_S, NULL};
    const int error = posix_spawnp(pid, program, &files, &attributes, argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return error ? gc_fail(err, GC_ERR_UNREACHABLE,
                           "no daemon is listening, and %s did not start: %s", program,
                           strerror(error))
                 : 0;
}

static bool answers(gc_client *client)
{
    gc_request *hello = gc_request_new(client, "hello");
    const bool answered = gc_call(hello) != NULL;
    gc_request_free(hello);
    return answered;
}

static int fail_with_log(const char *log_path, struct gc_error *err)
{
    char line[900] = "", last[sizeof line] = "";
    FILE *log = fopen(log_path, "re");
    while (log && fgets(line, sizeof line, log))
        memcpy(last, line, sizeof line);
    if (log)
        fclose(log);
    last[strcspn(last, "\n")] = 0;
    return gc_fail(err, GC_ERR_UNREACHABLE, "the daemon did not start: %s", last);
}

static int start(gc_client *client, struct gc_error *err)
{
    char socket_path[PATH_MAX], log_path[PATH_MAX] = "";
    pid_t pid;
    if (gc_own_socket_path(socket_path, err) < 0)
        return err->code;
    gc_append(log_path, sizeof log_path, "%s.log", socket_path);
    if (spawn(socket_path, log_path, &pid, err) < 0)
        return err->code;
    for (uint64_t give_up_ns = now_ns() + START_TIMEOUT_NS; now_ns() < give_up_ns; usleep(5000)) {
        if (answers(client))
            return 0;
        if (waitpid(pid, NULL, WNOHANG) == pid) /* another client's may be just about to listen */
            give_up_ns = now_ns() + RIVAL_TIMEOUT_NS;
    }
    return fail_with_log(log_path, err);
}

int connect_or_start(gc_client *client, bool may_start, struct gc_error *err)
{
    const char *named = getenv("GCOMPUTE_SOCKET");
    if (may_start && !(named && *named)) {
        /* The library does not tell a missing daemon from one that does not answer. */
        struct gc_error cause;
        const int fd = gc_discover(&cause);
        if (fd == GC_ERR_NOT_FOUND)
            return start(client, err);
        if (fd < 0)
            return gc_fail(err, GC_ERR_UNREACHABLE, "%s", cause.message);
        close(fd);
    }
    return gc_client_connect(client) == 0
               ? 0
               : gc_fail(err, GC_ERR_UNREACHABLE, "%s", gc_error_message(client));
}
