/* Linked into a copy of the daemon with --wrap, so that it sees the daemon's allocations and not
 * the driver's. The one numbered ALLOCATION_FAIL_AT fails, and at exit it prints how many
 * it saw. */
#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

static atomic_long calls;

__attribute__((destructor)) static void report(void)
{
    fprintf(stderr, "allocations: %ld calls\n", (long)calls);
}

static bool must_fail(void)
{
    const char *at = getenv("ALLOCATION_FAIL_AT");
    if (++calls != (at ? strtol(at, NULL, 10) : 0))
        return false;
    fputs("allocations: failing\n", stderr);
    return true;
}

#define WRAP(type, name, failure, parameters, ...)                                                 \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        return must_fail() ? (failure) : __real_##name(__VA_ARGS__);                               \
    }

WRAP(void *, malloc, NULL, (size_t size), size)
WRAP(void *, calloc, NULL, (size_t count, size_t size), count, size)
WRAP(void *, realloc, NULL, (void *old, size_t size), old, size)
WRAP(void *, reallocarray, NULL, (void *old, size_t count, size_t size), old, count, size)
WRAP(int, posix_memalign, ENOMEM, (void **out, size_t alignment, size_t size), out, alignment, size)
