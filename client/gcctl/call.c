#include "client/gcctl/call.h"

#include "client/gcctl/autostart.h"
#include "client/gcctl/print.h"
#include "proto/unpack.h"

#include <inttypes.h>
#include <unistd.h>

enum exit_status exit_status_for(int code)
{
    if (code == 0 || code == GC_ERR_UNREACHABLE)
        return code ? EXIT_NO_DAEMON : EXIT_DONE;
    const bool refused = code == GC_ERR_INVALID || code == GC_ERR_NOT_FOUND ||
                         code == GC_ERR_TOO_LARGE || code == GC_ERR_DENIED ||
                         code == GC_ERR_UNSUPPORTED;
    return refused ? EXIT_REFUSED : EXIT_FAILED;
}

enum exit_status call_connect(const struct command *command, gc_client *client,
                              struct gc_error *err)
{
    const bool may_start = !command->socket && command->method != &gc_method_shutdown &&
                           command->method != &gc_method_stats;
    return connect_or_start(client, may_start, err) < 0 ? EXIT_NO_DAEMON : EXIT_DONE;
}

const gc_value *call_method(gc_client *client, gc_request *request, struct gc_error *err)
{
    const gc_value *result = gc_call(request);
    if (!result)
        gc_error_set(err, gc_code_from_name(gc_error_code(client)), "%s", gc_error_message(client));
    return result;
}

static void on_progress(void *unused, uint64_t done, uint64_t total)
{
    print_progress(done, total);
}

/* A share of kmeans would mislead, since most starts end long before `max_iter`. */
static void on_kmeans_progress(void *context, uint64_t done, uint64_t total)
{
    const int64_t max_iter = *(const int64_t *)context;
    struct gc_text text = {""};
    done = min_u64(done, total - 1);
    gc_append(text.text, sizeof text.text, "start %" PRIu64 " of %" PRIu64 ", iteration %" PRIu64,
              done / max_iter + 1, total / max_iter, done % max_iter + 1);
    print_stage(text.text);
}

static int64_t max_iter_of(const struct command *command)
{
    const struct argument *given = command_argument(command, "max_iter");
    const struct gc_field *field =
        gc_field_find(gc_method_kmeans.fields, GC_TEXT_OBJECT("max_iter", 8));
    int64_t max_iter = 0;
    parse_integer(given ? given->text : field->initial, &max_iter, &(struct gc_error){0});
    return max_iter;
}

bool wants_progress(const struct command *command)
{
    return isatty(STDERR_FILENO) || command_argument(command, "progress");
}

const gc_value *call_job(const struct command *command, gc_client *client, gc_request *request,
                         struct gc_error *err)
{
    int64_t max_iter =
        command->method == &gc_method_kmeans && !command->benchmark ? max_iter_of(command) : 0;
    if (wants_progress(command))
        gc_set_progress(request, max_iter > 0 ? on_kmeans_progress : on_progress, &max_iter);
    const gc_value *result = call_method(client, request, err);
    clear_progress();
    return result;
}
