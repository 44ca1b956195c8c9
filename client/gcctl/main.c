/* gcctl: one request from the command line. Ctrl-C ends it, and the daemon then cancels the job. */
#include "client/gcctl/arguments.h"
#include "client/gcctl/autostart.h"
#include "client/gcctl/help.h"
#include "client/gcctl/json.h"
#include "client/gcctl/output.h"
#include "client/gcctl/print.h"

#include <errno.h>
#include <unistd.h>

static enum exit_status status_for(int code)
{
    if (code == GC_ERR_UNREACHABLE)
        return EXIT_NO_DAEMON;
    const bool refused = code == GC_ERR_INVALID || code == GC_ERR_NOT_FOUND ||
                         code == GC_ERR_TOO_LARGE || code == GC_ERR_DENIED ||
                         code == GC_ERR_UNSUPPORTED;
    return refused ? EXIT_REFUSED : EXIT_FAILED;
}

static void show_progress(void *shown, uint64_t done, uint64_t total)
{
    *(bool *)shown = true;
    fprintf(stderr, "\r%3.0f%%", 100.0 * (double)done / (double)total);
}

static int write_files(const struct command *command, const gc_value *result, struct gc_error *err)
{
    for (const char *const *name = command->method->outputs; *name; name++) {
        const char *path = command_file_for(command, *name);
        struct output output;
        if (path && !output_of(gc_get(result, *name), &output))
            return gc_fail(err, GC_ERR_INVALID, "-o: this request does not make %s", *name);
        if (path && output.data && file_array_write(path, &output.layout, output.data, err) < 0)
            return err->code;
    }
    return 0;
}

/* A header's names label the results of a reduction down the rows. */
static char *const *labels_for(const struct command *command, const struct input_files *files)
{
    const struct argument *axis = command_argument(command, "axis");
    return axis && strtoll(axis->text, NULL, 10) % 2 == 0 ? files->arrays[0].labels : NULL;
}

static bool writes_to_stdout(const struct command *command)
{
    for (int i = 0; i < GC_MAX_OUTPUTS; i++)
        if (command->outputs[i] && strcmp(command->outputs[i], "-") == 0)
            return true;
    return false;
}

static enum exit_status run(struct command *command, gc_client *client, gc_request *request,
                            struct input_files *files, struct gc_error *err)
{
    const enum exit_status status = arguments_set(command, request, files, err);
    if (status != EXIT_DONE)
        return status;
    if (connect_or_start(client, !command->socket && command->method != &gc_method_shutdown, err) <
        0)
        return EXIT_NO_DAEMON;

    bool progress_shown = false;
    if (command->method->is_job && (isatty(STDERR_FILENO) || command_argument(command, "progress")))
        gc_set_progress(request, show_progress, &progress_shown);
    const gc_value *result = gc_call(request);
    if (progress_shown)
        fputs("\r    \r", stderr);
    if (!result) {
        gc_error_set(err, gc_code_from_name(gc_error_code(client)), "%s", gc_error_message(client));
        return status_for(err->code);
    }

    if (write_files(command, result, err) < 0)
        return EXIT_REFUSED;
    if (!writes_to_stdout(command) && command->json)
        json_print_result(command, result);
    else if (!writes_to_stdout(command))
        print_result(command, result, labels_for(command, files));
    if (fflush(stdout) != 0 || ferror(stdout)) {
        gc_error_set(err, GC_ERR_INTERNAL, "cannot write the result: %s", strerror(errno));
        return EXIT_FAILED;
    }
    print_account(result, command->json);
    return EXIT_DONE;
}

int main(int argc, char **argv)
{
    struct command command;
    struct gc_error err = {0};
    if (command_parse(&command, argc, argv, &err) < 0) {
        print_message("%s", err.message);
        fprintf(stderr, "Try 'gcctl %s%s--help'.\n", command.method ? command.method->name : "",
                command.method ? " " : "");
        return EXIT_USAGE;
    }
    if (command.version)
        puts("gcctl " GC_VERSION);
    else if (command.help)
        help_print(command.method);
    if (command.version || command.help)
        return EXIT_DONE;

    struct input_files files = {0};
    gc_client *client = gc_client_new(command.socket);
    gc_request *request = gc_request_new(client, command.method->name);
    (void)gc_fail_memory(&err);
    const enum exit_status status =
        request ? run(&command, client, request, &files, &err) : EXIT_FAILED;
    if (status != EXIT_DONE)
        print_message("%s", err.message);
    gc_request_free(request);
    gc_client_free(client);
    while (files.count)
        file_array_fini(&files.arrays[--files.count]);
    return (int)status;
}
