/* Sends the sum of a small resident array over and over, and checks every answer.
 *
 * usage: small_jobs NAME SUM CLIENTS IN_FLIGHT SECONDS
 * Prints jobs a second, then the median and 99th percentile of their latency in microseconds. */
#include "gcompute.h"
#include "proto/util.h"

#include <err.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#define MOST_CLIENTS 64
#define MOST_IN_FLIGHT 64
#define MOST_TIMES (1 << 22)

static const char *name;
static int64_t sum;
static uint64_t in_flight, end_ns, times_ns[MOST_TIMES];
static atomic_size_t finished;

static void *run_client(void *unused)
{
    gc_client *client = gc_client_new(NULL);
    gc_request *requests[MOST_IN_FLIGHT] = {0};
    uint64_t sent_ns[MOST_IN_FLIGHT] = {0};
    for (uint64_t i = 0; now_ns() < end_ns; i = (i + 1) % in_flight) {
        if (!requests[i]) {
            requests[i] = gc_request_new(client, "reduce");
            gc_set_text(requests[i], "input", name);
            gc_set_text(requests[i], "ops", "sum");
        } else if (gc_int(gc_get(gc_wait(requests[i]), "sum")) == sum) {
            times_ns[finished++ % MOST_TIMES] = now_ns() - sent_ns[i];
        } else {
            errx(EXIT_FAILURE, "no right answer: %s", gc_error_message(client));
        }
        sent_ns[i] = now_ns();
        gc_send(requests[i]);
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
    if (argc != 6)
        errx(2, "usage: small_jobs NAME SUM CLIENTS IN_FLIGHT SECONDS");
    const uint64_t clients = clamp_u64(strtoull(argv[3], NULL, 10), 1, MOST_CLIENTS);
    const double seconds = strtod(argv[5], NULL);
    name = argv[1];
    sum = strtoll(argv[2], NULL, 10);
    in_flight = clamp_u64(strtoull(argv[4], NULL, 10), 1, MOST_IN_FLIGHT);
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
