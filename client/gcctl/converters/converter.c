#include "client/gcctl/converters/converter.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

int fail_past_limit(uint64_t most_bytes, struct gc_error *err)
{
    return gc_fail(err, GC_ERR_TOO_LARGE,
                   "it unpacks to more than %s; raise --unpack-limit if that is right",
                   gc_size_text(most_bytes).text);
}

/* A library allocates what the file asks for: an HDF5 chunk inflates past the size it claims. */
static void limit_memory(uint64_t most_bytes)
{
#ifndef __SANITIZE_ADDRESS__ /* whose shadow memory would count */
    struct rlimit limit;
    getrlimit(RLIMIT_DATA, &limit);
    /* The stored values, and beside them a chunk or the decoded ones. */
    limit.rlim_cur = min_u64(limit.rlim_cur, 3 * most_bytes + 256 * MIB);
    setrlimit(RLIMIT_DATA, &limit);
#endif
}

int main(int argc, char **argv)
{
    if (argc != 2 && argc != 3) {
        fputs("gcctl runs this, with: MOST_BYTES [NAME] <INPUT >OUTPUT\n", stderr);
        return 2;
    }
    struct conversion conversion = {strtoull(argv[1], NULL, 10), argv[2]};
    struct gc_error err;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    limit_memory(conversion.most_bytes);
    int rc = convert(&conversion, &err);
    if (rc == 0 && (fflush(stdout) != 0 || ferror(stdout)))
        rc = gc_fail_memory(&err);
    fputs(rc < 0 ? err.message : conversion.name, stderr);
    _exit(rc < 0); /* libhdf5's own clean-up can crash or loop after a damaged file */
}
