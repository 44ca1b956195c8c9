/* Sends small jobs on a resident array over and over, and checks every answer. It prints jobs a
 * second, then the median and 99th percentile of their latency in microseconds. The files hold
 * COUNT queries, as float32, and their neighbours by cosine, as int64. */
#include "gcompute.h"
#include "proto/util.h"

#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define MOST_CLIENTS 64
#define MOST_IN_FLIGHT 64
#define MOST_TIMES (1 << 22)

static const char usage[] = "usage: small_jobs CLIENTS IN_FLIGHT SECONDS sum NAME SUM\n"
                            "       small_jobs CLIENTS IN_FLIGHT SECONDS knn NAME FILE FILE COUNT";

struct table {
    const char *rows;
    size_t row_bytes;
};

static const char *name;
static int64_t sum;
static struct table queries, answers;
static uint64_t count_asked = 1, in_flight, end_ns, times_ns[MOST_TIMES];
static atomic_size_t finished;

static struct table table_of(const char *path)
{
    struct stat status;
    const int fd = open(path, O_RDONLY);
    if (fd < 0 || fstat(fd, &status) < 0)
        err(EXIT_FAILURE, "%s", path);
    const char *rows = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (rows == MAP_FAILED)
        err(EXIT_FAILURE, "%s", path);
    return (struct table){rows, status.st_size / count_asked};
}

static void ask(gc_client *client, gc_request **request, uint64_t number)
{
    if (!*request && queries.rows) {
        *request = gc_request_new(client, "knn");
        gc_set_text(*request, "points", name);
        gc_set_text(*request, "metric", "cosine");
        gc_set_int(*request, "k", (int64_t)(answers.row_bytes / sizeof(int64_t)));
    } else if (!*request) {
        *request = gc_request_new(client, "reduce");
        gc_set_text(*request, "input", name);
        gc_set_text(*request, "ops", "sum");
    }
    if (queries.rows)
        gc_set_array(*request, "queries", "float32", 2,
                     (int64_t[]){1, (int64_t)(queries.row_bytes / sizeof(float))},
                     queries.rows + number % count_asked * queries.row_bytes);
    gc_send(*request);
}

static bool is_right(const gc_value *result, uint64_t number)
{
    if (!queries.rows)
        return gc_int(gc_get(result, "sum")) == sum;
    return result &&
           memcmp(gc_bytes(gc_get(result, "index.data")),
                  answers.rows + number % count_asked * answers.row_bytes, answers.row_bytes) == 0;
}

static void *run_client(void *unused)
{
    gc_client *client = gc_client_new(NULL);
    gc_request *requests[MOST_IN_FLIGHT] = {0};
    uint64_t sent_ns[MOST_IN_FLIGHT] = {0};
    for (uint64_t number = 0; now_ns() < end_ns; number++) {
        const uint64_t i = number % in_flight;
        if (requests[i] && !is_right(gc_wait(requests[i]), number - in_flight))
            errx(EXIT_FAILURE, "no right answer: %s", gc_error_message(client));
        if (requests[i])
            times_ns[finished++ % MOST_TIMES] = now_ns() - sent_ns[i];
        sent_ns[i] = now_ns();
        ask(client, &requests[i], number);
    }
    for (uint64_t i = 0; i < in_flight; i++)
        gc_request_free(requests[i]);
    gc_client_free(client);
    return NULL;
}

static int rising(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

int main(int argc, char **argv)
{
    if (argc == 7 && strcmp(argv[4], "sum") == 0) {
        sum = strtoll(argv[6], NULL, 10);
    } else if (argc == 9 && strcmp(argv[4], "knn") == 0) {
        count_asked = max_u64(strtoull(argv[8], NULL, 10), 1);
        queries = table_of(argv[6]);
        answers = table_of(argv[7]);
    } else {
        errx(2, "%s", usage);
    }
    const uint64_t clients = clamp_u64(strtoull(argv[1], NULL, 10), 1, MOST_CLIENTS);
    const double seconds = strtod(argv[3], NULL);
    name = argv[5];
    in_flight = clamp_u64(strtoull(argv[2], NULL, 10), 1, MOST_IN_FLIGHT);
    end_ns = now_ns() + (uint64_t)(seconds * 1e9);
    pthread_t threads[MOST_CLIENTS];
    for (uint64_t i = 0; i < clients; i++)
        if (pthread_create(&threads[i], NULL, run_client, NULL) != 0)
            errx(EXIT_FAILURE, "cannot start a thread");
    for (uint64_t i = 0; i < clients; i++)
        pthread_join(threads[i], NULL);
    const size_t count = min_u64(finished, MOST_TIMES), median = count / 2, late = count * 99 / 100;
    qsort(times_ns, count, sizeof *times_ns, rising);
    printf("%.0f %.1f %.1f\n", (double)finished / seconds, (double)times_ns[median] / 1e3,
           (double)times_ns[late] / 1e3);
    return EXIT_SUCCESS;
}
