/* gcctl: requests from the command line. Ctrl-C ends it, and the daemon then cancels the job. */
#include "client/gcctl/arguments.h"
#include "client/gcctl/call.h"
#include "client/gcctl/comparison.h"
#include "client/gcctl/explain.h"
#include "client/gcctl/help.h"
#include "client/gcctl/json.h"
#include "client/gcctl/output.h"
#include "client/gcctl/print.h"
#include "client/gcctl/prometheus.h"
#include "client/gcctl/records.h"
#include "client/gcctl/trace.h"

#include <errno.h>

static void print_colours(const char *path, struct picture_range range)
{
    print_message("%s: %s is %.6Lg, and %s is %.6Lg%s", path,
                  range.has_both_signs ? "blue" : "purple", range.low,
                  range.has_both_signs ? "red" : "yellow", range.high,
                  range.has_others ? "; black is not finite" : "");
}

static int write_files(const struct command *command, const gc_value *result, struct gc_error *err)
{
    for (const char *const *name = command->output_names.list; *name; name++) {
        const char *path = command_file_for(command, *name);
        struct output output;
        if (path && !output_of(gc_get(result, *name), &output))
            return gc_fail(err, GC_ERR_INVALID, "-o: this request does not make %s", *name);
        if (path && output.data && file_array_write(path, &output.layout, output.data, err) < 0)
            return err->code;
        if (path && output.data && file_is_picture(path))
            print_colours(path, picture_range(&output.layout, output.data));
    }
    return command->trace ? trace_write(command->trace, command_name(command), result, err) : 0;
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
    return command->trace && strcmp(command->trace, "-") == 0;
}

static void show(const struct command *command, const gc_value *result,
                 const struct input_files *files)
{
    if (command->json)
        json_print_result(command, result);
    else if (command->prometheus)
        prometheus_print(result);
    else if (command->benchmark)
        comparison_print(result);
    else if (command->method->is_job && command->method != &gc_method_check)
        print_outputs(command, result, labels_for(command, files));
    else
        records_print(result);
}

static enum exit_status run_request(struct command *command, gc_client *client, gc_request *request,
                                    struct input_files *files, struct gc_error *err)
{
    command->read.progress = wants_progress(command) ? print_progress : NULL;
    enum exit_status status = arguments_set(command, request, files, err);
    if (status != EXIT_DONE || (status = call_connect(command, client, err)) != EXIT_DONE)
        return status;
    const gc_value *result = command->method->is_job ? call_job(command, client, request, err)
                                                     : call_method(client, request, err);
    if (!result)
        return exit_status_for(err->code);
    if (write_files(command, result, err) < 0)
        return EXIT_REFUSED;
    if (!writes_to_stdout(command))
        show(command, result, files);
    fflush(stdout);
    print_account(result, command->json);
    if (command->explain)
        explain(result, stderr);
    return EXIT_DONE;
}

static enum exit_status run_method(struct command *command, gc_client *client, struct gc_error *err)
{
    struct input_files files = {0};
    gc_request *request = gc_request_new(client, command_name(command));
    const enum exit_status status = run_request(command, client, request, &files, err);
    gc_request_free(request);
    while (files.count)
        file_array_fini(&files.arrays[--files.count]);
    return status;
}

int main(int argc, char **argv)
{
    struct command command;
    struct gc_error err = {0};
    if (command_parse(&command, argc, argv, &err) < 0) {
        print_message("%s", err.message);
        fprintf(stderr, "Try 'gcctl %s%s--help'.\n", command_name(&command),
                *command_name(&command) ? " " : "");
        return EXIT_USAGE;
    }
    if (command.version)
        puts("gcctl " GC_VERSION);
    else if (command.help)
        help_print(&command);
    if (command.version || command.help)
        return EXIT_DONE;

    gc_client *client = gc_client_new(command.socket);
    enum exit_status status = EXIT_FAILED;
    if (!client)
        (void)gc_fail_memory(&err);
    else
        status = command.tool ? command.tool->run(&command, client, &err)
                              : run_method(&command, client, &err);
    if (status == EXIT_DONE && (fflush(stdout) != 0 || ferror(stdout))) {
        gc_error_set(&err, GC_ERR_INTERNAL, "cannot write the result: %s", strerror(errno));
        status = EXIT_FAILED;
    }
    if (status != EXIT_DONE)
        print_message("%s", err.message);
    gc_client_free(client);
    return (int)status;
}
