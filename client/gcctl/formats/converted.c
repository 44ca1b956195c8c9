/* Files that another program turns into one that gcctl reads. libhdf5 and libarchive bring dozens
 * of libraries that would slow every start, and a damaged file can crash them.
 *
 * The program gets the limit and any NAME as arguments. On stderr it says why it failed or, if it
 * picked one of the file's arrays, the file name of what it wrote. */
#include "client/gcctl/formats/reader.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static int run(const char *converter, const struct source *source, int output, int messages,
               struct gc_error *said)
{
    char program[PATH_MAX], limit[24];
    if (!realpath("/proc/self/exe", program))
        return gc_fail(said, GC_ERR_INTERNAL, "cannot find %s: %s", converter, strerror(errno));
    strrchr(program, '/')[1] = 0;
    gc_append(program, sizeof program, "%s", converter);
    snprintf(limit, sizeof limit, "%" PRIu64, max_u64(source->unpacked_bytes, source->size));
    char *argv[] = {program, limit, (char *)source->wanted, NULL};

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, source->fd, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, messages, STDERR_FILENO);
    signal(SIGCHLD, SIG_DFL); /* if it came ignored, there would be no status to wait for */
    pid_t child;
    const int failure = posix_spawn(&child, program, &actions, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (failure)
        return gc_fail(said, GC_ERR_UNSUPPORTED,
                       "it needs %.500s (%s), which is built with gcctl (for HDF5, only if "
                       "libhdf5-dev is installed)",
                       program, strerror(failure));
    int status;
    if (waitpid(child, &status, 0) < 0 || WIFSIGNALED(status))
        return gc_fail(said, GC_ERR_INVALID, "%s crashed on it, so it is probably damaged",
                       converter);
    *said = (struct gc_error){WEXITSTATUS(status) ? GC_ERR_INVALID : 0};
    if (pread(messages, said->message, sizeof said->message - 1, 0) < 0)
        return gc_fail(said, GC_ERR_INTERNAL, "%s", strerror(errno));
    return said->code;
}

static int read_through(const char *converter, const struct source *source, struct file_array *out,
                        struct gc_error *err)
{
    struct source inner = *source;
    struct gc_error said;
    inner.fd = memfd_create("converted", MFD_CLOEXEC);
    const int messages = memfd_create("messages", MFD_CLOEXEC);
    const int rc = run(converter, source, inner.fd, messages, &said);
    close(messages);
    if (rc < 0) {
        close(inner.fd);
        *err = said;
        return rc;
    }
    char *name = said.message;
    const bool was_picked = *name;
    const char *dot = strrchr(source->file_name, '.');
    if (!was_picked && dot) /* a.fvecs.gz held a.fvecs */
        gc_append(name, sizeof said.message, "%.*s", (int)(dot - source->file_name),
                  source->file_name);
    inner.file_name = name;
    inner.wanted = was_picked ? NULL : source->wanted;
    if (source_read(inner, out, err) == 0)
        return 0;
    return was_picked ? gc_error_prefix(err, "%s", name) : err->code;
}

READER(packed_read)
{
    return read_through("gcctl-unpack", source, out, err);
}

READER(hdf5_read)
{
    return read_through("gcctl-hdf5", source, out, err);
}
