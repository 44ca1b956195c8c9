#include "client/gcctl/call.h"

#include "client/gcctl/autostart.h"
#include "client/gcctl/print.h"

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

bool wants_progress(const struct command *command)
{
    return isatty(STDERR_FILENO) || command_argument(command, "progress");
}

const gc_value *call_job(const struct command *command, gc_client *client, gc_request *request,
                         struct gc_error *err)
{
    if (wants_progress(command))
        gc_set_progress(request, on_progress, NULL);
    const gc_value *result = call_method(client, request, err);
    clear_progress();
    return result;
}
